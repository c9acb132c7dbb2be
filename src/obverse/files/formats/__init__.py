"""One file per format, each with `read(request) -> Contents`. A file is imported when it is met."""

READERS = {
    "csv": "delimited",
    "tsv": "delimited",
    "xlsx": "workbook",
    "xls": "workbook",
    "ods": "workbook",
    "parquet": "parquet",
    "json": "json_records",
    "jsonl": "json_records",
    "lines": "lines",
    "folder": "folder",
    "fasttext": "fasttext",
    "libsvm": "libsvm",
    "arff": "arff",
}
