"""The standard columns, and the names that people give them."""

from typing import Literal

# The checks for slips that a user may switch off.
Check = Literal["scale", "copies", "ids", "criteria", "direction", "language", "learnable"]

# Other names count only where the standard one is absent.
ALIASES = {
    "rater": "rater_id annotator annotator_id judge judgeid judge_id workerid worker_id user",
    "item": "item_id itemid",
    "source": "src source_text source_sentence",
    "translation": "mt mt_output output hypothesis hyp translation_text",
    "translation_a": "translation_1 mt_a hypothesis_a",
    "translation_b": "translation_2 mt_b hypothesis_b",
    "rating": "score",
    "preference": "choice winner",
    "correction": "post_edit postedit post_edited post_edition",
    "reference": "ref",
    "system": "sys_id system_id model",
    "system_a": "",
    "system_b": "",
    "segment": "sid seg_id segment_id",
    "document": "doc_id document_id",
}
# These have other meanings too, so they count only where none of those above is present.
_LOOSE = {
    "rater": "evaluator worker user_id reviewer participant coder assessor linguist raters "
    "participant_id prolific_pid",
    "source": "original prompt src_text source_segment",
    "translation": "target tgt target_text tgt_text hyp_text mt_text response completion candidate",
    "translation_a": "completion_a response_a output_a answer_a target_a response_1 output_1",
    "translation_b": "completion_b response_b output_b answer_b target_b response_2 output_2",
    "rating": "scores ratings",
    "correction": "pe corrected",
    "system": "engine",
    "system_a": "model_a",
    "system_b": "model_b",
}
LOOSE_ALIASES = {column: set(_LOOSE.get(column, "").split()) for column in ALIASES}
TEXTS = ["source", "translation", "translation_a", "translation_b"]
ITEM_COLUMNS = {"item", "segment", "document", "system", "system_a", "system_b", *TEXTS}
# What raters are asked about.
CRITERIA = (
    "adequa[ct]y|fluency|accuracy|grammar|grammaticality|style|terminology|meaning|readability"
    "|naturalness|coherence|consistency|relevance|faithfulness|simplicity|overall|quality"
)
ORDER = "order_shown"  # numbers the rows of a study, so that sorting a sheet changes nothing
ASSIGNED = "assigned_to"  # the rater whom a study's Label Studio task was made for
CAVEAT = "hbfl_caveat"  # what a converter could not tell from an export
BATCH = "appraise_batch"  # the batch that a row is likeliest to be from
CHOICE = "study_choice"  # how a study chose its items, in its key
CLOSING_COLUMNS = ["rater", "feedback", "question", "difficulty"]  # of a study's last sheet
# Names that mark a header. REF and TGT are also values in Appraise's files, which have no header.
KNOWN_NAMES = {*ALIASES, *" ".join([*ALIASES.values(), *_LOOSE.values()]).split()}
KNOWN_NAMES -= {"ref", "tgt"}
