"""Lightning's parts, and the pipeline that puts them together for a recipe."""
