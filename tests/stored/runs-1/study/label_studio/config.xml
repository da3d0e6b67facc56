<View>
  <Header value="Source" size="5" />
  <Text name="source" value="$source" />
  <Header value="Translation" size="5" />
  <Text name="translation" value="$translation" />
  <Header value="How good is the translation? 1 is very bad, 5 is very good." size="4" />
  <Header value="Judge whether the meaning of the source is kept, and whether the text reads well." size="5" />
  <Rating name="rating" toName="source" required="true" maxRating="5" />
</View>
