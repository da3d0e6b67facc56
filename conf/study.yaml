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
raters: 3
items: 400
repeats: 0.25
overlap: null
temperature: 0.5
skip_checks: []

hydra:
  job: {name: study}
  help:
    header: |-
      Choose translations worth rating, and write a workbook and Label Studio tasks for each rater.

        hbfl study sources=text.de translations=[old.en,new.en] feedback=cardinal raters=3 items=400
        hbfl study sources=text.de policies=[RUN/policy.ckpt] feedback=pairwise

      translations=[A,B]   files with one line for each source
      policies=[A,B]       checkpoints, hub names or folders, to translate with; a lone one is set
                           against its own samples, drawn at temperature=
      references=FILE      to choose pairs of unlike quality; raters never see them
      feedback=            cardinal (from 1 to 5) or pairwise (a, b or tie)
      raters=              how many, or their names: raters=[ana,ben]
      items=               translations to rate, or pairs to compare
      repeats=             the share of items that a rater meets twice
      overlap=             raters per item; by default all
      data.source_lang=, data.target_lang=    for the prompt or tags of a Hugging Face model
