"""Which format a file is in, told from its first bytes. Imports no decoder."""

import re

from emdex.errors import BadImage, NotAPicture
from emdex.images.limits import MAX_BYTES, MAX_TIFF_BYTES

HEAD_BYTES = 512

_SIGNATURES = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        "JPEG": rb"\xff\xd8\xff",
        "PNG": rb"\x89PNG\r\n\x1a\n",
        "WebP": rb"RIFF....WEBP",
        "TIFF": rb"(II[*+]\0|MM\0[*+])(?!....CR\x02)",  # not Canon's raw, which starts alike
        "GIF": rb"GIF8[79]a",
        "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
        "AVIF": rb".{4}ftyp(.{4}){0,12}avi[fs]",
        "HEIC": rb".{4}ftyp(.{4}){0,12}(hei[cxms]|hev[cxms])",
        "JPEG 2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
        "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
        "PNM": rb"P[1-6f]\s+(#|\d+\s+[\d#])",
    }.items()
}
_PICTURE_NAME = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|webp|tiff?|btf|svs|gif|bmp|avifs?|hei[cf]|hif|jp[2fx]|j2[kc]|jxl"
    r"|p[bgpn]m)\Z",
    re.IGNORECASE,
)

CAMERA_RAW = "a camera's raw data"
# Pictures that are not read, so that a job can say what it skipped: by content, or by extension.
_UNREAD = {
    CAMERA_RAW: (
        rb"II\*\0....CR\x02|....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb|II.{4}HEAP",
        "3fr arw cr2 cr3 crw dng erf iiq kdc mef mrw nef nrw orf pef raf raw rw2 rwl sr2 srw x3f",
    ),
    "a PDF document": (rb"%PDF-", "pdf"),
    "a PostScript drawing": (rb"%!PS|\xc5\xd0\xd3\xc6", "eps ps ai"),
    "a vector drawing": (rb"(<\?xml.*)?<svg[\s>]", "svg svgz emf wmf"),
    "a Photoshop document": (rb"8BPS\0", "psd psb"),
    "a painting program's document": (rb"gimp xcf ", "xcf kra ora"),
    "a DICOM picture": (rb".{128}DICM", "dcm dicom"),
    "a FITS picture": (rb"SIMPLE  = ", "fits fit fts"),
    "an HDR picture": (rb"v/1\x01|#\?RADIANCE|#\?RGBE", "exr hdr"),
    "a microscope's own format": (
        rb"ZISRAWFILE|\xda\xce\xbe\x0a",
        "czi nd2 lif oib oir vsi ims mrxs isyntax dm3 dm4 emd ser mrc",
    ),
    "a map in a format other than GeoTIFF": (rb"EHFA_HEADER_TAG|NITF0", "ecw sid ntf nitf"),
    "a picture in a rare format": (
        rb"qoif|DDS |icns|II\xbc",
        "tga pcx ico cur icns dds qoi jxr wdp sgi ras xbm xpm pam ktx",
    ),
}


def identify(head: bytes, size: int, name: str = "", *, piecewise: bool = False) -> str:
    """The format of a file of `size` bytes that starts with `head`.

    Anything else is NotAPicture, unless its name promises a picture: that is a failure which the
    owner wants to hear of, so a plain BadImage. A caller that reads `piecewise` can take a
    larger TIFF.
    """
    for found, signature in _SIGNATURES.items():
        if signature.match(head):
            limit = MAX_TIFF_BYTES if piecewise and found == "TIFF" else MAX_BYTES
            if size > limit:
                raise BadImage(f"the file has {size:,} bytes, past the limit of {limit:,}")
            return found
    error = BadImage if _PICTURE_NAME.search(name) else NotAPicture
    if size == 0:
        raise error("the file is empty")
    extension = name.rpartition(".")[2].lower() if "." in name else ""
    for kind, (start, extensions) in _UNREAD.items():
        if re.match(start, head, re.DOTALL) or extension in extensions.split():
            raise error(unread(kind))
    raise error(f"the content is not a picture in a known format ({', '.join(_SIGNATURES)})")


def unread(kind: str) -> str:
    return f"the file is {kind}, which emdex does not read; export a TIFF, PNG or JPEG from it"
