"""The cell check: which cells are probably entry errors, and what they should be. docs/method.md describes it.

`fitting` estimates a `model` of correct cells. `scoring` compares it with the `hypotheses` of how a cell goes wrong.
"""
