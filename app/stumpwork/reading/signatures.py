"""Detect a file's format from its content, and name the formats that are not supported."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

lazy import olefile

from stumpwork.errors import StumpworkError
from stumpwork.reading.grid import unreadable
from stumpwork.reading.options import FileFormat

SEND_A_TABLE = "Send a table as CSV, a workbook, Parquet, JSON, or an SPSS, Stata or SAS file."
ZIP = b"PK\x03\x04"
OLE = b"\xd0\xcf\x11\xe0"
_AS_CSV = "Save its table as CSV or Parquet"
_AS_XLSX = "Open it in Excel or LibreOffice, and save it as xlsx."
_UNPACK = "Unpack it, and send the table that is inside."


class _Other(NamedTuple):
    name: str
    remedy: str = SEND_A_TABLE

    def refusal(self) -> StumpworkError:
        return unreadable(f"The file is {self.name}, which is not read. {self.remedy}")


def _in_pandas(name: str, call: str) -> _Other:
    return _Other(name, f"{_AS_CSV}: in Python, pandas.{call}.to_parquet('table.parquet').")


# Each pattern is matched at the start of the file, and must not fit a header line.
_BY_BYTES: dict[bytes, FileFormat | _Other] = {
    rb"PAR1[\x00-\x08\x0e-\x1f]": "parquet",
    rb"\$FL[23]@\(#\)|.{200,520}SPSSPORT": "spss",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00": "stata",
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": "sas",
    rb"\x00{12}\xc2\xea\x81\x63": _Other("a SAS catalog", "Send the sas7bdat file."),
    rb"\*\*COMPRESSED\*\*": _Other("a SAS CPORT file", "Unpack it with PROC CIMPORT."),
    rb"PARE\x00|PARE.*\x00": _Other("encrypted Parquet", "Save it without encryption."),
    rb"ARROW1\x00|FEA1.*\x00": _in_pandas("Arrow or Feather", "read_feather(path)"),
    rb"\xff{4}..\x00\x00": _Other("an Arrow stream", f"{_AS_CSV}."),
    rb"MATLAB \d\.\d MAT-file": _Other("a MATLAB file", f"{_AS_CSV}, with writetable."),
    rb"\x89HDF": _in_pandas("HDF5", "read_hdf(path)"),
    rb"CDF[\x01\x02\x05]": _Other("NetCDF", f"{_AS_CSV}."),
    rb"ORC[\x00-\x08\x11]|ORC\n[\x00-\x08]": _in_pandas("ORC", "read_orc(path)"),
    rb"Obj\x01": _Other("Avro", f"{_AS_CSV}."),
    rb"\x93NUMPY": _Other("a NumPy array", f"{_AS_CSV}, with a header of column names."),
    rb"\x80[\x02-\x05]": _in_pandas("a Python pickle", "read_pickle(path)"),
    rb"X\n\x00\x00\x00": _Other("R's RDS", f"{_AS_CSV}: in R, write.csv(readRDS(path), 'a.csv')."),
    rb"RD[AX][23]\n[AX]\n": _Other("R's RData", f"{_AS_CSV}, with load and write.csv in R."),
    rb"SQLite format 3\x00": _Other(
        "an SQLite database", "Export a table: sqlite3 -header -csv FILE 'select * from TABLE'."
    ),
    rb".{8}DUCK.\x00": _Other("a DuckDB database", f"{_AS_CSV}, with COPY."),
    rb"\x00\x01\x00\x00Standard (Jet|ACE)": _Other("an Access database", f"{_AS_CSV}."),
    rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{8}\x00\x00": _Other("a dBase table", _AS_XLSX),
    rb"\x09[\x00\x02\x04\x08][\x04-\x10]\x00.{2}[\x05\x10]\x00": _Other("early Excel", _AS_XLSX),
    rb"%PDF-": _Other("a PDF"),
    rb"\{\\rtf": _Other("an RTF document"),
    rb"\x89PNG": _Other("a PNG image"),
    rb"\xff\xd8\xff": _Other("a JPEG image"),
    rb"GIF8[79]a": _Other("a GIF image"),
    rb"II\*\x00|MM\x00\*": _Other("a TIFF image"),
    rb"BM.{4}\x00{4}": _Other("a BMP image"),
    rb"RIFF.{4}WEBP": _Other("a WebP image"),
    rb"\x00.{3}ftyp|RIFF.{4}(WAVE|AVI )|ID3[\x02-\x04]": _Other("an image, video or recording"),
    rb"BZh\d1AY": _Other("compressed with bzip2", _UNPACK),
    rb"\xfd7zXZ": _Other("compressed with xz", _UNPACK),
    rb"\x28\xb5\x2f\xfd": _Other("compressed with zstd", _UNPACK),
    rb"\x04\x22\x4d\x18": _Other("compressed with lz4", _UNPACK),
    rb"\x1f\x8b": _Other("compressed twice", _UNPACK),
    rb"7z\xbc\xaf": _Other("a 7z archive", _UNPACK),
    rb"Rar!\x1a": _Other("a RAR archive", _UNPACK),
    rb".{257}ustar(\x00|  \x00)": _Other("a tar archive", _UNPACK),
}
# For a zip or an OLE file, by the name of a member. An OpenDocument file names its own type.
_BY_MEMBER: dict[str, FileFormat | _Other] = {
    r"xl/workbook\.xml$": "xlsx",
    r"application/vnd\.oasis\.opendocument\.spreadsheet": "ods",
    r"(Workbook|Book)$": "xls",
    r"xl/workbook\.bin$": _Other("a binary Excel workbook (xlsb)", _AS_XLSX),
    r"EncryptedPackage$": _Other("a workbook with a password", "Save it with no password."),
    r"(.*/)?Index(/.*\.iwa|\.zip)$": _Other(
        "an Apple Numbers document", "In Numbers, choose File, Export To, and Excel or CSV."
    ),
    r"word/|WordDocument$": _Other("a Word document"),
    r"ppt/|PowerPoint Document$": _Other("a PowerPoint presentation"),
    r"application/vnd\.oasis": _Other("an OpenDocument text, drawing or presentation"),
    r".*\.npy$": _Other("a NumPy archive", f"{_AS_CSV}, with a header of column names."),
}
_BY_TEXT: dict[str, FileFormat | _Other] = {
    # JSON under a comment or in a code fence is not valid, but should be refused as JSON.
    r'((//|#|```)[^\n]*\n\s*)?(\{\s*["}]|\[\s*[{\[\]])': "json",
    r"(%[^\n]*\n\s*)*@relation\s": _Other(
        "ARFF", "Keep the lines below @data, and put a line of the attributes' names above them."
    ),
    r"<\?xml.{0,2000}(office:spreadsheet|opendocument)": _Other("an XML spreadsheet", _AS_XLSX),
    r"(<(\?xml|!--).{0,2000})?<(!doctype html|html|head|meta|body|div|style|table)[\s>]": _Other(
        "a web page (HTML)", f"If it holds a table: {_AS_XLSX}"
    ),
    r"<(\?xml|!doctype)|<\w[^<>]*>\s*<.*</": _in_pandas("XML", "read_xml(path)"),
    r"ID;P[^;\n]*(;[NE])*\r?\n[BCFOP];": _Other("a SYLK spreadsheet", _AS_XLSX),
    r"[+-]?[\d.]+( qid:\d+)?( \d+:[\d.e+-]+){2,} ?\r?\n[+-]?[\d.]+( qid:\d+)? \d+:\d*\.": _Other(
        "in the LIBSVM format", f"{_AS_CSV}, with a column for each feature."
    ),
    r"((--|/\*)[^\n]*\n\s*)*(create table|insert into|drop table|pragma) [^\n]*[(;]": _Other(
        "an SQL script", "Run it in a database, and export the table as CSV."
    ),
    r"(---\s+)?- \w+: [^\n]*\n  \w+: ": _Other("YAML", "Convert it to an array of JSON records."),
    r"version https://git-lfs": _Other("a Git LFS pointer", "Fetch the data with git lfs pull."),
}


def binary_format(path: Path) -> FileFormat | None:
    """Detect a binary format, or raise for an unsupported one. None if it may be text."""
    with path.open("rb") as file:
        start = file.read(1_024)
    if start.startswith((ZIP, OLE)):
        return _container_format(path, start)
    for pattern, found in _BY_BYTES.items():
        if re.match(pattern, start, re.DOTALL):
            return _accepted(found)
    return None


def text_format(opening: str) -> FileFormat:
    for pattern, found in _BY_TEXT.items():
        if re.match(pattern, opening.lstrip(), re.DOTALL | re.IGNORECASE):
            return _accepted(found)
    return "delimited"


def _accepted(found: FileFormat | _Other) -> FileFormat:
    if isinstance(found, _Other):
        raise found.refusal()
    return found


def _container_format(path: Path, start: bytes) -> FileFormat:
    names = None
    with suppress(Exception):  # the libraries meet damage with errors of every kind
        names = _zip_names(path) if start.startswith(ZIP) else _ole_names(path)
    if names is None:
        raise unreadable("The workbook or archive is damaged or cut short. Save it again.")
    for pattern, found in _BY_MEMBER.items():
        if any(map(re.compile(pattern).match, names)):
            return _accepted(found)
    if start.startswith(ZIP):
        raise _Other("a zip archive that is not one table or workbook", _UNPACK).refusal()
    raise _Other("an Office document that is not a workbook").refusal()


def _zip_names(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if "mimetype" in names:
            with archive.open("mimetype") as file:
                names.append(file.read(100).decode())
    return names


def _ole_names(path: Path) -> list[str]:
    with olefile.OleFileIO(str(path)) as container:
        return ["/".join(parts) for parts in container.listdir()]
