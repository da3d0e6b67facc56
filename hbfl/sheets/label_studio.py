"""The same study for Label Studio: a labeling config, and each rater's tasks."""

import json
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pandas as pd

from hbfl.feedback.names import ASSIGNED
from hbfl.feedback.ratings import ANSWER, SIDES, Feedback
from hbfl.sheets.wording import ANSWERS, CORRECTION, CRITERIA, QUESTION


def labeling_config(feedback: Feedback, corrections: bool = False) -> str:
    """Pairs use Choices, because Label Studio's Pairwise control has no tie."""
    view = Element("View")
    for name in "source", *SIDES[feedback]:
        SubElement(view, "Header", value=name.replace("_", " ").capitalize(), size="5")
        SubElement(view, "Text", name=name, value=f"${name}")
    SubElement(view, "Header", value=QUESTION[feedback], size="4")
    SubElement(view, "Header", value=CRITERIA, size="5")
    control = {"name": ANSWER[feedback], "toName": "source", "required": "true"}
    if feedback == "cardinal":
        SubElement(view, "Rating", control, maxRating="5")
    else:
        choices = SubElement(view, "Choices", control, choice="single-radio", showInline="true")
        for answer in ANSWERS[feedback]:
            SubElement(choices, "Choice", value=str(answer))
    if corrections:
        SubElement(view, "Header", value=CORRECTION, size="5")
        SubElement(view, "TextArea", name="correction", toName="source", maxSubmissions="1")
    indent(view)
    return tostring(view, "unicode") + "\n"


def tasks(rater: str, rows: pd.DataFrame) -> str:
    listed = [{"data": row | {ASSIGNED: rater}} for row in rows.to_dict("records")]
    return json.dumps(listed, indent=1, ensure_ascii=False) + "\n"
