"""Safe file handling: atomic writes, saved folders, zips, temporary folders and the errors of downloads."""
