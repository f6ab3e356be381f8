"""Old names of `knnframe.threads`."""

from knnframe.threads import single_threaded_blas, spans

__all__ = ["single_threaded_blas", "spans"]
