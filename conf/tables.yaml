# How to read a table of ratings or translations.
ratings:
  texts: null  # a file with the texts, for judgements that have only ids; or a list of files
  columns:  # the file's own name for a standard column
    rater: null
    item: null
    source: null
    translation: null
    translation_a: null
    translation_b: null
    rating: null
    preference: null
    correction: null
    reference: null
    system: null
    system_a: null
    system_b: null
    segment: null
    document: null
