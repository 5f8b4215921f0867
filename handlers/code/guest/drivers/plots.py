"""A matplotlib backend that returns figures with the result, on show() or at exit."""

import atexit
import base64
import io
import json
import os
from typing import Any

from matplotlib._pylab_helpers import Gcf
from matplotlib.backends.backend_agg import FigureCanvasAgg as FigureCanvas  # noqa: F401

OUTPUTS = os.path.join(os.path.dirname(__file__), "outputs")


@atexit.register
def show(*_args: Any, **_kwargs: Any) -> None:
    for manager in Gcf.get_all_fig_managers():
        image = io.BytesIO()
        manager.canvas.figure.savefig(image, format="png", bbox_inches="tight")
        output = {"mimeType": "image/png", "data": base64.b64encode(image.getvalue()).decode()}
        with open(OUTPUTS, "a", encoding="ascii") as outputs:
            print(json.dumps(output), file=outputs)
    Gcf.destroy_all()
