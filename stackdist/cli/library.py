"""`import`, `export` and `gc`: looking after a store's predictions."""

import json
import re
from argparse import Namespace
from collections import Counter
from pathlib import Path

from stackdist.cli import text
from stackdist.cli.inputs import ROLES, read_dataset, with_recipe
from stackdist.engine.data import Data
from stackdist.engine.library.imports import as_given, import_predictions, leak_note, register
from stackdist.engine.library.recall import find_run, recalled
from stackdist.engine.members import Member
from stackdist.engine.planning import make_data
from stackdist.errors import InputError, listing
from stackdist.results import export as exporting
from stackdist.store.gc import collect
from stackdist.store.store import Store
from stackdist.tables.decisions import Decision
from stackdist.tables.read import OPENERS
from stackdist.tables.streams import PACKINGS

_TABLE_OPTIONS = ("target", "recipe", "sep", "id", "seed", "folds", "task", *ROLES)
_SUFFIXES = (".csv", ".tsv", ".txt", ".npy", ".npz", *OPENERS, *PACKINGS)
_ROLE = r"(oof|train|test|sub|submission)"


def import_(args: Namespace) -> None:
    """All the files are imported, or none."""
    options = {"kind": args.kind, "other_folds": args.other_folds, "trusted": args.trusted}
    members = {n: Member(oof=oof, test=test, **options) for n, oof, test in _paired(args)}
    with Store(args.store).in_use() as store:
        data = _data(store, args)
        records = [import_predictions(name, member, data) for name, member in members.items()]
        for record in records:
            if record["test"]:
                as_given(record, data)  # Refuses missing test ids now, and not in a later run.
        replaced = register(records, data)
        covered, found = data.folds().covered, []
        y, weights = data.dataset.y[covered], data.dataset.weights
        weights = None if weights is None else weights[covered]
        for record in records:
            answers = data.metric.answer(store.entry(record["oof"]).array()[covered], Decision())
            facts = {key: record[key] for key in ("name", "folds", "leaked")}
            found.append({**facts, "score": data.metric.score(y, answers, weights)})
    notes = [leak_note(each["name"]) for each in found if each["leaked"]]
    notes += [f"The earlier import of {listing(replaced)} is replaced."] if replaced else []
    summary = {"metric": data.metric.name, "members": found, "notes": notes}
    print(json.dumps(summary) if args.json else text.imports(data.metric.name, found, notes))


def export(args: Namespace) -> None:
    options = args.format, args.members, args.overwrite
    paths = exporting.export(Store(args.store), args.run, args.out, *options)
    summary = f"Wrote {len(paths)} files in {args.out}"
    print(json.dumps({"files": [str(path) for path in paths]}) if args.json else summary)


def gc(args: Namespace) -> None:
    store = Store(args.store).existing()
    options = {
        name: getattr(args, name) for name in ("delete", "keep_last", "keep_models", "imports")
    }
    garbage, left = collect(store, **options), store.place.size()
    summary = {**vars(garbage), "deleted": args.delete, "store_bytes": left}
    print(json.dumps(summary) if args.json else text.garbage(garbage, args.delete, left))


def _data(store: Store, args: Namespace) -> Data:
    if args.train and not args.run:
        _, dataset, cv = with_recipe(args, read_dataset(args, args.id, []))
        return make_data(store, dataset, None, cv, args.seed or 0)
    if args.train or any(getattr(args, name) is not None for name in _TABLE_OPTIONS):
        raise InputError(
            "Ids and folds come either from a run in the store, or from --train with --target and "
            "the options that `run` takes for them. Give both of those, or none of the options."
        )
    try:
        return recalled(store, find_run(store, args.run))
    except InputError as error:
        raise InputError(f"{error} Or name the table with --train and --target.") from error


def _paired(args: Namespace) -> list[tuple[str, Path, Path | None]]:
    """Several files are paired by name, since two wildcards need not sort alike."""
    if len(args.oof) == 1 and len(args.test) <= 1:
        return [(args.name or _name(args.oof[0]), args.oof[0], next(iter(args.test), None))]
    if args.name:
        raise InputError("--name is for a single file. Several are named after their files.")
    for paths in (args.oof, args.test):
        if twins := [name for name, count in Counter(map(_name, paths)).items() if count > 1]:
            raise InputError(f"Several files would be named {listing(twins)}. Import them singly.")
    oofs, tests = ({_name(path): path for path in paths} for paths in (args.oof, args.test))
    if tests and (single := sorted(oofs.keys() ^ tests.keys())):
        raise InputError(
            f"The files of {listing(single)} are not in pairs. Name them like net.oof.csv and "
            "net.test.csv, or import them singly."
        )
    return [(name, path, tests.get(name)) for name, path in oofs.items()]


def _name(path: Path) -> str:
    """
    >>> [_name(Path(p)) for p in ("a/net.oof.csv", "OOF_xgb-0.1.csv.gz", "team/test.npy")]
    ['net', 'xgb-0.1', 'team']
    """
    stem = re.sub(f"({'|'.join(map(re.escape, _SUFFIXES))})+$", "", path.name, flags=re.I)
    stem, found = re.subn(rf"(^|[._ -]){_ROLE}$", "", stem, flags=re.I)
    stem = stem if found else re.sub(rf"^{_ROLE}[._ -]", "", stem, flags=re.I)
    return stem or path.resolve().parent.name
