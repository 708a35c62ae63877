"""CSV files and workbooks, as spreadsheets save and open them."""
