"""Fetch public data sets, check them, and leave nothing behind on a failure.

A copy in CAUSALREP_DATA always comes first. MNIST and Fashion-MNIST then come from a Debian package
or torchvision's mirrors, and PACS and Office-Home from pinned Parquet files on the model hub, or
on its mirror in HF_ENDPOINT. Office-Home has no published hash, so its shards are checked for their
form and number of rows.
"""

import gzip
import hashlib
import http.client
import io
import json
import os
import sys
import tempfile
import urllib.request
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from causalrep.core.errors import DataError
from causalrep.core.files import atomic
from causalrep.data.images.decoding import inspect_image
from causalrep.data.images.files import ImageFile, find_images, write_pack

LARGEST = 1 << 30  # Bytes of one file, packed or unpacked.
TIMEOUT = 30  # Seconds.
GZIP_MAGIC = b"\x1f\x8b"
PARQUET_END = b"PAR1"
HUB = "https://huggingface.co"


class Download(NamedTuple):
    """The SHA-256 of each file, torchvision's class that knows the mirrors, and Debian's folder.

    Hashes are of the unpacked bytes, since publishers wrap the same bytes in different streams.
    """

    files: dict[str, str]
    torchvision: str = ""
    installed: Path | None = None


class PhotoDownload(NamedTuple):
    """A commit on the hub, its Parquet files' SHA-256 where published, and its number of images."""

    repository: str
    revision: str
    shards: dict[str, str]
    rows: int


DOWNLOADS = {
    "none": Download({}),
    "mnist": Download(
        {
            "train-images-idx3-ubyte": (
                "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db"
            ),
            "train-labels-idx1-ubyte": (
                "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"
            ),
            "t10k-images-idx3-ubyte": (
                "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"
            ),
            "t10k-labels-idx1-ubyte": (
                "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"
            ),
        },
        "MNIST",
    ),
    "fashion-mnist": Download(
        {
            "train-images-idx3-ubyte": (
                "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"
            ),
            "train-labels-idx1-ubyte": (
                "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"
            ),
            "t10k-images-idx3-ubyte": (
                "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b"
            ),
            "t10k-labels-idx1-ubyte": (
                "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"
            ),
        },
        "FashionMNIST",
        Path("/usr/share/datasets/fashion-mnist"),
    ),
}


PHOTO_DOWNLOADS = {
    "pacs": PhotoDownload(
        "flwrlabs/pacs",
        "394113073258ead631f617d2e13bb377c0715c4b",
        {
            "train-00000-of-00001.parquet": (
                "4fc041ee92eec6043fe6e2859e8bdd138e5f958bc621afd153879812cbe65ff5"
            )
        },
        9991,
    ),
    "office-home": PhotoDownload(
        "flwrlabs/office-home",
        "d430d44779e929b335be368ab3456484e5de36bb",
        {f"train-0000{shard}-of-00003.parquet": "" for shard in range(3)},
        15588,
    ),
}


def download_stage(name: str) -> None:
    """Fill the pipeline's folder data/raw/NAME."""
    (fetch_photos if name in PHOTO_DOWNLOADS else fetch)(name, Path("data/raw", name))


def fetch(name: str, folder: Path) -> None:
    """Fill `folder` with the checked, unpacked files, or leave it as it was."""
    files = DOWNLOADS[name].files
    with atomic(folder) as scratch:
        scratch.mkdir()
        for file, digest in files.items():
            (scratch / file).write_bytes(_first_good(name, file, digest, _places(name, file)))
        sums = "".join(f"{digest}  {file}\n" for file, digest in files.items())
        (scratch / "SHA256SUMS").write_text(sums, newline="\n")


def mirrors(download: Download) -> list[str]:
    from torchvision import datasets  # Slow to import, and a local copy does not need it.

    return getattr(datasets, download.torchvision).mirrors


def own_folder(name: str) -> Path | None:
    """Return the user's own copy of a download, in CAUSALREP_DATA, if there is one."""
    root = os.environ.get("CAUSALREP_DATA")
    if not root:
        return None
    folder = Path(root).expanduser() / name
    return folder if folder.is_dir() else None


def _places(name: str, file: str) -> Iterator[Path | str]:
    """Yield the local paths, and then the URLs, that may hold a file."""
    download = DOWNLOADS[name]
    for folder in filter(None, [own_folder(name), download.installed]):
        yield from (path for path in (folder / file, folder / f"{file}.gz") if path.is_file())
    yield from (f"{mirror}{file}.gz" for mirror in mirrors(download))


def _first_good(name: str, file: str, digest: str, places: Iterable[Path | str]) -> bytes:
    """Return a file from the first place that has it whole. Only Parquet may lack a `digest`."""
    failures = []
    for place in places:
        try:
            with _open(place) as stream:
                content = stream.read(LARGEST)
            if content.startswith(GZIP_MAGIC):
                content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST)
            if digest and hashlib.sha256(content).hexdigest() != digest:
                raise OSError("not the expected file (wrong SHA-256)")
            if not (digest or content.endswith(PARQUET_END)):
                raise OSError("not a whole Parquet file")
            return content
        except (OSError, EOFError, zlib.error, http.client.HTTPException) as error:
            if isinstance(place, Path):  # A user's own copy is never passed over in silence.
                raise DataError(f"{place} is damaged: {error}. Replace it or remove it.") from None
            failures.append(f"{place}: {error}")
    raise DataError(
        f"Cannot get {file}. Put it in $CAUSALREP_DATA/{name}/ and run again. "
        f"Tried {'; '.join(failures)}"
    )


def _open(place: Path | str) -> BinaryIO:
    if isinstance(place, Path):
        return place.open("rb")
    print(f"Downloading {place}", file=sys.stderr)
    return urllib.request.urlopen(place, timeout=TIMEOUT)


def fetch_photos(name: str, folder: Path) -> None:
    """Fill `folder` with a pack of the images, or leave it as it was."""
    own = own_folder(name)
    with atomic(folder) as scratch, tempfile.TemporaryDirectory(dir=scratch.parent) as temporary:
        shards = sorted(own.glob("*.parquet")) if own else _download(name, Path(temporary))
        if own and not shards:
            images = _readable(find_images(own))
        else:
            with Path(temporary, "unpacked").open("wb") as unpacked:
                images = [image for shard in shards for image in _parquet_images(shard, unpacked)]
        if len(images) != (rows := PHOTO_DOWNLOADS[name].rows):
            problem = f"{own or 'The hub'} has {len(images):,} images, and {name} has {rows:,}."
            if not own:  # A user's own copy may be a part.
                raise DataError(problem)
            print(f"WARNING {problem} Its scores will not compare with others.", file=sys.stderr)
        scratch.mkdir()
        write_pack(images, scratch)


def _readable(images: list[ImageFile]) -> list[ImageFile]:
    """Return the images if all can be read. A pack forgets their paths, so name bad ones now."""
    problems = []
    for image in images:
        try:
            inspect_image(image, size=8)
        except DataError as error:
            problems.append(str(error))
    if problems:
        raise DataError(
            "\n  ".join(["These images cannot be read. Replace or remove them:", *problems])
        )
    return images


def _download(name: str, folder: Path) -> list[Path]:
    download = PHOTO_DOWNLOADS[name]
    hub = os.environ.get("HF_ENDPOINT", HUB).rstrip("/")
    for shard, digest in download.shards.items():
        url = f"{hub}/datasets/{download.repository}/resolve/{download.revision}/data/{shard}"
        (folder / shard).write_bytes(_first_good(name, shard, digest, [url]))
    return [folder / shard for shard in download.shards]


def _parquet_images(path: Path, unpacked: BinaryIO) -> Iterator[ImageFile]:
    """Yield the image of each row of `image`, `domain` and `label`, its bytes put in `unpacked`."""
    import pyarrow  # Slow to import, and the check of params.yaml reads this file.
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as table:
            stored = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            features = stored.get("info", {}).get("features", {})
            for batch in table.iter_batches(64, columns=["image", "domain", "label"]):
                for row in batch.to_pylist():
                    domain, label = (  # A numbered category is named in the schema.
                        features[name]["names"][row[name]]
                        if isinstance(row[name], int)
                        else row[name]
                        for name in ("domain", "label")
                    )
                    offset = unpacked.tell()
                    length = unpacked.write(row["image"]["bytes"])
                    yield ImageFile(path.name, domain, label, Path(unpacked.name), offset, length)
    except (pyarrow.ArrowException, LookupError, TypeError, ValueError) as error:
        raise DataError(
            f"{path.name} is not a Parquet file of image, domain and label: {error!r}"
        ) from None
