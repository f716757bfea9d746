"""Many runs over settings, seeds and speakers, on Dask."""
