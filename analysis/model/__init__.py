"""The types that pass between readers, comparisons and reports, with units and the labels of points."""
