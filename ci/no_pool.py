"""A pytest plugin for compute-sanitizer, which cannot see an overrun that stays within CuPy's memory pool."""


def pytest_collection_finish() -> None:
    import cupy

    cupy.cuda.set_allocator(None)
