"""Tables, charts, and rendering a lab's report. Nothing here imports torch."""
