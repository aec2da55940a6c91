from library.collection import collection, library  # noqa: F401
