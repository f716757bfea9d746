"""Steps that the app's and JupyterLab's journeys share."""

from benchmarks.browser import press


def saved(page, title, kind):
    """Save a plot through its toolbar, and give the file's path."""
    figure = page.evaluate_handle("(title) => figure(title).el", title).as_element()
    figure.hover()
    figure.query_selector('[title^="Save as"]').click()
    with page.expect_download() as download:
        press(page, kind)
    assert download.value.suggested_filename.endswith(kind.lower())
    return download.value.path()
