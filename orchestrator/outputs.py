"""Fits a tool's result to a model: text cut to size and kept whole on disk, images within the limits."""

import base64
import hashlib
import io
from pathlib import Path

from orchestrator.messages import Image, ToolOutput
from orchestrator.models.address import without_keys
from runbox.errors import CannotFinish
from runbox.files import write_file
from toolbelt.access import long_output_folder
from toolbelt.tool import Result

MAX_CHARACTERS = 30_000
MAX_IMAGES = 8
MAX_IMAGE_SIDE = 1568


def for_model(call_id: str, result: Result, is_error: bool, context_tokens: int, project: Path) -> ToolOutput:
    text = without_keys(result.text).encode(errors="replace").decode().strip() or "No output."
    # At about four characters a token, this leaves one result a quarter of a small context.
    limit = min(MAX_CHARACTERS, context_tokens)
    if len(text) > limit:
        text = shortened(text, limit, _keep(text, project))
    images = [image for path in result.images[:MAX_IMAGES] if (image := _image(path))]
    if left_out := len(result.images) - len(images):
        text += f"\n[{left_out} image(s) left out: unreadable, or more than {MAX_IMAGES}]"
    return ToolOutput(call_id, text, is_error, tuple(images))


def shortened(text: str, limit: int, note: str = "") -> str:
    """Keeps the start and the end of a long text, which hold its summary and its errors."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[{len(text) - len(head) - len(tail):,} characters left out{note}]\n{tail}"


def _keep(text: str, project: Path) -> str:
    file = long_output_folder(project) / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.txt"
    try:
        write_file(file, text, private=True)
    except CannotFinish as error:
        return f"; {error}"
    return f"; all of it is in {file}"


def _image(path: Path) -> Image | None:
    """Decoded and saved again, since one broken or oversized image fails every later request."""
    import PIL.Image

    saved = io.BytesIO()
    try:
        with PIL.Image.open(path, formats=("PNG", "JPEG", "GIF")) as picture:
            picture.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
            picture.convert("RGBA").save(saved, "PNG")
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return None
    return Image("image/png", base64.b64encode(saved.getvalue()).decode())
