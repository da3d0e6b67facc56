defaults:
  - command
  - cache_dir
  - languages
  - metrics
  - _self_

hypotheses: null
references: null
baseline: null
sources: null

hydra:
  job: {name: evaluate}
  help:
    header: |-
      Score translations with BLEU, chrF and TER, with intervals and signatures.

        hbfl evaluate hypotheses=new.en references=test.en baseline=old.en

      baseline=FILE            another system's output, for paired significance
      metrics=[meteor,beer]    more metrics; METEOR needs Java and the extra hbfl[meteor]
      metrics=[mine.comet]     your own function of sources and translations, with sources=FILE
      beer.model=DIR           BEER's model; without one it is downloaded
      data.target_lang=        the language of the text, for METEOR; scripts without spaces are
                               recognised, and scored by character
