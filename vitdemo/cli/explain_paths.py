"""Works out which files `vitdemo explain` reads and which it writes."""

from pathlib import Path

from vitdemo.errors import InputError
from vitdemo.figures import FORMATS
from vitdemo.pictures.folder_search import find_pictures
from vitdemo.pictures.formats import SUFFIXES

_FIGURES = {f".{name}" for name in FORMATS}


def plan_inputs(paths: list[Path]) -> tuple[list[Path], list[str]]:
    """Returns the pictures, and "name: reason" for every other file in the folders."""
    files, passed_over = [], []
    for path in paths:
        if path.is_dir():
            pictures, others = find_pictures(path)
            files += [Path(str(picture.read())) for picture in pictures]
            passed_over += [f"{path.joinpath(*parts).as_posix()}: {reason}" for parts, reason, _ in others]
        else:
            files.append(path)
    if not files:
        raise InputError(" ".join([f"There are no pictures in {', '.join(map(str, paths))}.", *passed_over[:1]]))
    return list(dict.fromkeys(files)), passed_over


def plan_outputs(files: list[Path], out: Path, ending: str) -> dict[Path, Path]:
    """Returns an output path for each picture. No two are the same, and none would overwrite a picture."""
    taken = {str(file.resolve()).casefold() for file in files}
    if out.suffix.lower() in _FIGURES | SUFFIXES and not out.is_dir():
        if out.suffix.lower() not in _FIGURES:
            raise InputError(f"--out writes {', '.join(sorted(_FIGURES))} files, not {out.suffix}.")
        if len(files) > 1:
            raise InputError(f"For {len(files)} pictures, --out must be a folder. --format chooses the kind of file.")
        if out.exists() and files[0].exists() and out.samefile(files[0]):
            raise InputError(f"--out would replace the picture {out} itself.")
        return {files[0]: out}
    outputs = {}
    for file in files:
        output, number = out / f"{file.stem}{ending}", 1
        while (key := str(output.resolve()).casefold()) in taken:
            output = out / f"{file.stem}-{(number := number + 1)}{ending}"
        taken.add(key)
        outputs[file] = output
    return outputs
