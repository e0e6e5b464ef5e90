"""The workbook of questions for an expert, out and back in."""
