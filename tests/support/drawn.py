"""The texts that a picture shows."""

import shutil
import subprocess
import xml.etree.ElementTree as ET

from helpers import unavailable


def texts_in(svg):
    return [element.text for element in ET.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def render_dot(model, **options):
    if not shutil.which("dot"):
        unavailable("Graphviz's dot is not installed")
    result = subprocess.run(["dot", "-Tsvg"], input=model.to_dot(**options).encode(), capture_output=True, check=True)
    assert not result.stderr
    return texts_in(result.stdout)
