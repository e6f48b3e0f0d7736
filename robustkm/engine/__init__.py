"""The default clustering method: Lloyd's algorithm with outlier flagging, and its stages.

Start with `pipeline`, which calls the stages in order.
"""
