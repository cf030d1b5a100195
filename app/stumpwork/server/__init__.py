"""The REST service and its workers."""
