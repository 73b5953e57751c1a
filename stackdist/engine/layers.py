"""Layers as the user wrote them -> `Node`s in layer order, each knowing what it reads."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from stackdist.blend import Blender, FixedBlend, ModelWeights
from stackdist.engine.data import Data
from stackdist.engine.describing import TooCostly, check_options, fitted_node
from stackdist.engine.library.imports import imported_member
from stackdist.engine.library.stored import stored_members
from stackdist.engine.members import OPTIONS, RAW, Layers, Member, as_names, matching
from stackdist.engine.nodes import Inputs, Node
from stackdist.engine.worker import traits
from stackdist.errors import InputError, listing, suggestion

MOST_LAYERS = 100
Groups = dict[str, list[str]]  # the nodes that each of the user's names stands for


def arrange(layers: Layers, data: Data, notes: list[str]) -> list[Node]:
    """The last node is the stack. A last layer of several members gets a blend on top.

    That blend reads every layer, so a later one counts only if it beats a blend of the first.
    """
    first, *later = _members(layers)
    nodes, groups = _first_layer(first, later, data, notes)
    if len(later[-1] if later else nodes) > 1:
        notes += _strays(later[-1]) if later else []
        name = "blend"
        while name in groups or any(name in layer for layer in later):
            name += "_"
        later.append({name: Member(ModelWeights(), inputs=["*"])})
    for layer in later:  # One whose members are all left out is passed over.
        number = nodes[-1].layer + 1
        previous = [node.name for node in nodes if node.layer == number - 1]
        for name, member in layer.items():
            inputs = _inputs(name, member, previous, groups)
            if isinstance(traits.steps_and_head(member.estimator)[1], Blender):
                inputs = _blendable(name, member, inputs, nodes)
            nodes += _fitted(name, member, number, inputs, data, notes)
        if layer is later[-1] and nodes[-1].layer < number:
            raise InputError(" ".join(["The last layer has no members.", *notes]))
        groups |= {name: [n.name for n in nodes if n.name == name] for name in layer}
    if nodes[-1].emits:
        raise InputError(
            f"Member {nodes[-1].name!r} gives features and no predictions, so it cannot end the "
            "stack. Add a layer that learns from them."
        )
    return nodes


def task_of(layers: Layers) -> str | None:
    """The task that all the estimators are for, if there is just one."""
    members = (member for layer in _members(layers) for member in layer.values())
    tasks = {traits.task_of(member.estimator) for member in members} - {None}
    return tasks.pop() if len(tasks) == 1 else None


def _strays(last: Mapping[str, Member]) -> list[str]:
    """A line that is added at the end of a recipe lands beside its final blend."""
    blends = [member for member in last.values() if isinstance(member.estimator, Blender)]
    names = [
        name
        for name, m in last.items()
        if m.inputs is None and not isinstance(m.estimator, Blender)
    ]
    if not (names and any(as_names(each.inputs or ()) == ["*"] for each in blends)):
        return []
    return [
        f"{listing(names)} is in the last layer, and so learns from other members' predictions. "
        "To have it learn from the table, move it to the first layer."
    ]


def _fitted(
    name: str, member: Member, layer: int, inputs: Inputs, data: Data, notes: list[str]
) -> list[Node]:
    check_options(name, member, layer, inputs)
    try:
        return [fitted_node(name, member, layer, inputs, data, notes)]
    except InputError as error:
        if not member.optional and not isinstance(error, TooCostly):
            raise
        notes.append(f"{str(error).partition('. ')[0]}, so it is left out.")
        return []


def _members(layers: Layers) -> list[dict[str, Member]]:
    if not (isinstance(layers, Sequence) and layers) or not all(
        isinstance(layer, Mapping) and layer for layer in layers
    ):
        raise InputError(
            "The layers must be a list of dicts from name to member, none of them empty, "
            "such as [{'rf': rf, 'xgb': xgb}, {'final': ModelWeights()}]."
        )
    if len(layers) > MOST_LAYERS:
        raise InputError(f"The stack has {len(layers):,} layers. Keep to {MOST_LAYERS}.")
    seen = set()
    for name in (name for layer in layers for name in layer):
        if not isinstance(name, str) or name in seen:
            raise InputError(f"The member name {name!r} is used twice, or is not text. Rename it.")
        seen.add(name)
    return [{n: _member(n, each, i == 0) for n, each in x.items()} for i, x in enumerate(layers)]


def _member(name: str, given: Any, first_layer: bool) -> Member:
    member = given if isinstance(given, Member) else Member(given)
    values = {f.name: (getattr(member, f.name), f.default) for f in fields(member)}
    said = [k for k, (v, usual) in values.items() if v is not usual and (not usual or v != usual)]
    what = next((key for key in OPTIONS if key in said), None)
    if what is None:
        raise InputError(f"Member {name!r} is empty. Give it an estimator, `oof` or `stored`.")
    if stray := [key for key in said if key not in (what, *OPTIONS[what])]:
        raise InputError(f"Member {name!r} cannot have both `{what}` and `{stray[0]}`. Remove one.")
    if what != "estimator" and not first_layer:
        raise InputError(f"Member {name!r} has `{what}`, which is for the first layer. Move it.")
    if member.inputs is not None and first_layer and as_names(member.inputs) != [RAW]:
        raise InputError(
            f"Member {name!r} has `inputs`, which must name members of earlier layers. "
            "Move it to a later layer, or remove `inputs`."
        )
    return member


def _first_layer(
    layer: Mapping[str, Member], later: Layers, data: Data, notes: list[str]
) -> tuple[list[Node], Groups]:
    """Stored members come last, so that those which the layer has already are passed over."""
    found = {
        name: _fitted(name, member, 1, Inputs(), data, notes)
        for name, member in layer.items()
        if member.estimator is not None
    }
    for name, member in layer.items():
        if member.oof is not None:
            found[name] = imported_member(name, member, data, notes)
    taken = {name for each in (layer, *later) for name in each} | {RAW}
    for name, member in layer.items():
        if member.stored is not None:
            have = [node for nodes in found.values() for node in nodes]
            found[name] = stored_members(as_names(member.stored), have, taken, data, notes)
    nodes = [node for name in layer for node in found[name]]
    if not nodes:
        raise InputError(" ".join(["The first layer has no members.", *notes]))
    if any(member.stored is not None for member in layer.values()):
        nodes = [replace(node, beside_stored=True) for node in nodes]
    groups = {name: [node.name for node in found[name]] for name in layer}
    return nodes, groups | {node.name: [node.name] for node in nodes}


def _inputs(name: str, member: Member, previous: list[str], groups: Groups) -> Inputs:
    """A member needs the inputs that it names in full, and all if it has a weight for each."""
    weights = [
        e.weights for e in traits.estimators_in(member.estimator) if isinstance(e, FixedBlend)
    ]
    weights = [each for each in weights if each is not None]
    asked = member.inputs
    if asked is None and weights and isinstance(weights[0], Mapping):
        asked = list(weights[0])
    if asked is None:
        return Inputs(tuple(previous), frozenset(previous if weights else ()), raw=False)
    words = as_names(asked)
    raw = RAW in words and RAW not in groups
    read = [n for word in words if not (raw and word == RAW) for n in _named(name, word, groups)]
    if not read and not raw:
        raise InputError(
            f"Member {name!r} has `inputs`, which must name members of earlier layers. "
            "Name some, or remove `inputs`."
        )
    return Inputs(
        tuple(dict.fromkeys(read)), frozenset(read if weights else {*read} & {*words}), raw
    )


def _blendable(name: str, member: Member, inputs: Inputs, nodes: list[Node]) -> Inputs:
    """Less the members that give features, which must not have been named in full."""
    skipped = {node.name for node in nodes if node.emits}
    kept = tuple(each for each in inputs.members if each not in skipped)
    named = skipped.intersection(as_names(member.inputs or ()))
    if named or (inputs.members and not kept):
        raise InputError(
            f"Member {name!r} blends predictions, and {listing(sorted(named or skipped))} gives "
            "features. Give those to a learner, and blend that."
        )
    return replace(inputs, members=kept, needed=inputs.needed - skipped)


def _named(reader: str, word: str, groups: Groups) -> list[str]:
    matches = matching(word, (name for name, nodes in groups.items() if nodes == [name]))
    if found := groups.get(word, matches):
        return found
    if word in groups:
        raise InputError(
            f"Member {reader!r} reads {word!r}, which is left out or matches nothing stored. "
            "Take it out of the inputs."
        )
    raise InputError(
        f"Member {reader!r} reads {word!r}, which is in no earlier layer. "
        f"{suggestion(word, [*groups, RAW])}"
    )
