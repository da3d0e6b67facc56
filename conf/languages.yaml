data: {source_lang: de, target_lang: en}
