"""The pair scan, a systematic search for two parents that are informative only together."""
