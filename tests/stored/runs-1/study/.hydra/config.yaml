sources: test.de
references: null
translations:
- test.en
- other.en
policies: []
feedback: cardinal
raters: 2
items: 8
repeats: 0.25
overlap: null
temperature: 0.5
data:
  source_lang: de
  target_lang: en
accelerator: auto
seed: 1
