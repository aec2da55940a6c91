"""Keeps users' text from being taken for anything else."""


def for_spreadsheet(text: str) -> str:
    """With a leading apostrophe if a spreadsheet would run it as a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + text
