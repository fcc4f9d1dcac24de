"""Defines the app as `demo`, for Hugging Face Spaces, for `gradio app.py` and for `python app.py`."""

import vitdemo
from vitdemo.app.process_tuning import tune_process

if __name__ == "__main__":
    tune_process()  # `launch` does this too, but one setting works only before torch is imported.

demo = vitdemo.create_app()

if __name__ == "__main__":
    demo.launch()
