"""Writes the headings and notes that stand beside a map, on the page and in every export.

Each kind of map writes its own caption; see explaining/kinds/.
"""

from vitdemo.explaining.comparison import LACKS_SWITCHES, Measured
from vitdemo.explaining.explanation import Explanation, group_of, pass_of
from vitdemo.explaining.view import View
from vitdemo.intervention import PART_KINDS
from vitdemo.pictures.credits import credit_of
from vitdemo.pictures.edits import Edits

_LONE_PHRASE = {
    "siglip": "There is only one phrase, so the number is SigLIP’s probability that the phrase is the photo’s caption. "
    "A short, true phrase often gets 3% to 50%, and a false phrase gets almost nothing.",
    "clip": "There is only one phrase, so the number is the cosine similarity between the phrase and the photo. "
    "On the examples, true phrases get about 0.25, and false phrases get about 0.2.",
}
# web/viewer/viewer.js has the same sentence.
_PHOTO = "This is the photo with no map on it. Each square of the grid is one patch."
MOST_PARTS_NAMED = 3  # A note counts more parts of one kind than this, instead of naming each.


def setup(explanation: Explanation) -> str:
    """Names the set-up, as in "ViT-S/16 · patch size 32"."""
    model = explanation.model
    return f"{model.title} · patch size {explanation.patch_size}" if model.capabilities.patch_size else model.title


def costs(measured: Measured) -> str:
    """Writes out the cost of a pass, with the same terms and digits as the Compare tab."""
    millions, time = measured.parameters / 1e6, measured.milliseconds
    terms = [
        f"{millions:.{0 if millions >= 10 else 1 if millions >= 1 else 2}f} M parameters",
        f"{measured.gigaflops:#.3g}".rstrip(".") + " GFLOPs",
        f"{time:.{1 if time < 10 else 0}f} ms",
    ]
    return " · ".join([f"{measured.tokens} tokens", *terms] if measured.tokens else terms)


def arithmetic(explanation: Explanation) -> str:
    """Counts the tokens, as in "14 × 14 = 196 patches + [CLS]"."""
    rows, cols = explanation.grid
    if not explanation.model.capabilities.tokens:
        return f"{rows} × {cols} = {rows * cols} cells"
    config, terms = explanation.model.vit.config, [f"{rows} × {cols} = {rows * cols} patches"]
    if config.class_token:
        terms.append("[CLS]")
    if config.distilled:
        terms.append("[DIST]")
    if config.registers:
        terms.append("1 register" if config.registers == 1 else f"{config.registers} registers")
    return " + ".join(terms)


def sinks_note(explanation: Explanation, view: View) -> str:
    if not view.sinks:
        return ""
    if not explanation.sinks().any():
        return "This model has no attention sinks in this picture."
    return (
        "The rings mark attention sinks. The model stores information about the whole picture in them, "
        "so they can be bright whatever they show."
    )


def model_note(explanation: Explanation) -> str:
    """Says what was assumed about the model, and how to read its percentages."""
    model = explanation.model
    notes = list(model.assumptions)
    if model.multi_label:
        notes.append("Each class has its own probability, so the percentages need not add up to 100%.")
    if model.has_one_phrase:
        notes.append(_LONE_PHRASE[model.text_tower.kind])
    elif model.capabilities.typed_classes and model.labels:
        notes.append("The percentages compare only these phrases, so one phrase wins even if none fits.")
    return " ".join(notes)


def does_worse_at_this_size(explanation: Explanation) -> bool:
    """Says whether this patch size is too far from the trained size for the weights to work well."""
    trained = explanation.model.patch_size
    return not explanation.adapted and (explanation.patch_size > trained or 2 * explanation.patch_size < trained)


def size_note(explanation: Explanation) -> str:
    """Says how well these weights work at this patch size."""
    if not explanation.model.capabilities.patch_size:
        return ""
    config, notes = explanation.model.vit.config, []
    trained, size = config.patch_size, explanation.patch_size
    if size != trained:
        notes.append(f"This model was trained at patch size {trained}.")
    if does_worse_at_this_size(explanation):
        notes.append(f"At {size}, expect worse answers.")
    elif size < trained:
        notes.append("The picture is therefore enlarged, which gives more patches.")
    if explanation.adapted:
        notes.append(f"An adapter recovers some of the accuracy that the model loses at {size}.")
    if config.pool == "flatten":
        notes.append("The classifier needs a fixed number of patches, so no other patch size works.")
    elif config.stem != "none":
        notes.append(f"A CNN comes first, so the patch size must be a multiple of {config.stem_stride}.")
    return " ".join(notes)


def edit_note(explanation: Explanation) -> str:
    """Says how the picture and the model were edited. It is empty if there are no edits."""
    return f"{input_note(explanation)} {switch_note(explanation)}".strip()


def input_note(explanation: Explanation) -> str:
    """Says how the picture and its position embeddings were edited."""
    edits, notes = pass_of(explanation).edits, []
    (right, down), erased = edits.shift, len(set(edits.erased))
    if right:
        notes.append(f"The picture is shifted {abs(right)} px {'right' if right > 0 else 'left'}.")
    if down:
        notes.append(f"The picture is shifted {abs(down)} px {'down' if down > 0 else 'up'}.")
    if erased:
        notes.append("One patch is erased." if erased == 1 else f"{erased} patches are erased.")
    if edits.shuffle is not None:
        notes.append("The patches are shuffled.")
    if not edits.positions:
        is_ours = explanation.model.capabilities.tokens
        notes.append("The position embeddings are turned off." if is_ours else "This model keeps its positions.")
    return " ".join(notes)


def switch_note(explanation: Explanation) -> str:
    """Says which heads, layers and neurons are switched off, and what that cannot show."""
    picture_pass = pass_of(explanation)
    if not picture_pass.edits.has_switches:
        return LACKS_SWITCHES if picture_pass.lacks_switches else ""
    parts = switched_parts(picture_pass.edits)
    return (
        f"{parts[0].upper()}{parts[1:]} Off means set to zero. "
        "That also disturbs later layers, so a change does not prove what a part is for."
    )


def switched_parts(edits: Edits) -> str:
    """Returns the end of a sentence, such as "head 3 of layer 11 and layer 10 are switched off", with its full stop."""
    names: list[str] = []
    for field, parts in edits.switches.items():
        kind = PART_KINDS[field]
        names += map(kind.name, parts) if len(parts) <= MOST_PARTS_NAMED else [f"{len(parts)} {kind.plural}"]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    return f"{listed} {'is' if sum(map(len, edits.switches.values())) == 1 else 'are'} switched off."


def credit_note(explanation: Explanation) -> str:
    """Credits each photo whose licence requires it."""
    credits = filter(None, (credit_of(each.untouched_image) for each in group_of(explanation).passes))
    return " ".join(dict.fromkeys(credit.text for credit in credits))


def notes(explanation: Explanation, view: View) -> str:
    """Joins all the notes that follow the caption in an export."""
    sentences = [
        sinks_note(explanation, view),
        model_note(explanation),
        size_note(explanation),
        edit_note(explanation),
        credit_note(explanation),
    ]
    return " ".join(filter(None, sentences))


def with_notes(explanation: Explanation, view: View, layer: int) -> str:
    """Returns the caption of the map, followed by the notes."""
    from_patch = view.patch is not None
    caption = _PHOTO if view.look == "photo" else view.declaration.caption(explanation, view, layer, from_patch)
    return f"{caption} {notes(explanation, view)}".strip()
