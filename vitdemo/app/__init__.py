"""The Gradio app and the `Viewer` component. docs/architecture.md follows one request through the app."""
