"""A checksum inside each figure and report, by which a later run knows it as its own, unedited."""

import hashlib
import zlib
from pathlib import Path

_PNG_END = 12  # bytes of the chunk that must come last


def seal(path: Path, content: bytes, fingerprint: str) -> bytes:
    """`content` with a comment that ties it to its name and to the config's `fingerprint`."""
    digest = hashlib.sha256(f"{fingerprint} {path.name} ".encode() + content).hexdigest()
    if path.suffix != ".png":
        return content + f"<!-- mirrorjax {digest} -->\n".encode()
    text = f"Comment\0mirrorjax {digest}".encode()
    chunk = len(text).to_bytes(4) + b"tEXt" + text + zlib.crc32(b"tEXt" + text).to_bytes(4)
    return content[:-_PNG_END] + chunk + content[-_PNG_END:]


def is_sealed(path: Path, fingerprint: str) -> bool:
    """Whether the file at `path` is exactly as `seal` made it."""
    if path.is_symlink() or not path.is_file():
        return False
    content = path.read_bytes()
    end = len(content) - _PNG_END * (path.suffix == ".png")
    unsealed = content[: end - len(seal(path, b"", fingerprint))] + content[end:]
    return seal(path, unsealed, fingerprint) == content
