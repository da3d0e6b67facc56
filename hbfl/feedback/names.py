"""The standard columns, and the names that people give them."""

from typing import Literal

# The checks for slips that a user may switch off.
Check = Literal["scale", "copies", "ids", "direction", "language", "learnable"]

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
    "reference": "ref",
    "system": "sys_id system_id model",
    "system_a": "",
    "system_b": "",
    "segment": "sid seg_id segment_id",
    "document": "doc_id document_id",
}
ORDER = "order_shown"  # numbers the rows of a study, so that sorting a sheet changes nothing
ASSIGNED = "assigned_to"  # the rater whom a study's Label Studio task was made for
CAVEAT = "hbfl_caveat"  # what a converter could not tell from an export
CLOSING_COLUMNS = ["rater", "feedback", "question", "difficulty"]  # of a study's last sheet
# Names that mark a header. REF is also a value in Appraise's files, which have no header.
KNOWN_NAMES = {*ALIASES, *" ".join(ALIASES.values()).split()} - {"ref"}
