"""Tables of cases, in and out: delimited text, workbooks, Parquet and DataFrames."""
