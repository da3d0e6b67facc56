defaults:
  - command
  - accelerator
  - languages
  - seed
  - _self_

sources: null
references: null
translations: []
policies: []
feedback: cardinal
choice: informative
corrections: false
rated: []
raters: 3
items: 400
repeats: 0.25
overlap: null
temperature: null
precision: 32
skip_checks: []

hydra:
  job: {name: study}
  help:
    header: |-
      Choose translations worth rating, and write a workbook and Label Studio tasks for each rater.

        hbfl study sources=text.de translations=[old.en,new.en] feedback=cardinal raters=3 items=400
        hbfl study sources=text.de policies=[RUN] feedback=pairwise

      translations=[A,B]   files with one line for each source
      policies=[A,B]       runs, checkpoints, hub names or model folders to translate with; a lone
                           one offers its beam's outputs, or with temperature= its best and a sample
      precision=           32, int8, or auto: bf16 where the hardware has it
      references=FILE      to choose pairs of unlike quality; raters never see them
      feedback=            cardinal (from 1 to 5) or pairwise (a, b or tie)
      choice=              informative, to train on; or random, to compare systems fairly
      corrections=true     add a column in which raters may correct a translation
      rated=[A,B]          leave out the sources of these studies or rating files
      raters=              how many, or their names: raters=[ana,ben]
      items=               translations to rate, or pairs to compare
      repeats=             the share of items that a rater meets twice
      overlap=             raters per item; by default all
      data.source_lang=, data.target_lang=    for the prompt or tags of a Hugging Face model
