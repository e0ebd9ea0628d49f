"""The methods of fitted estimators, and the plain functions that the command needs besides."""

from cid3.methods.classifier import ClassifierMethods, class_numbers
from cid3.methods.regressor import RegressorMethods
from cid3.methods.reports import ReportMethods, evaluation_of
from cid3.methods.shared import TreeMethods, formats_of, keep_formats, picture_file, reasons, root_gain_table, target_of

__all__ = [
    "ClassifierMethods",
    "RegressorMethods",
    "ReportMethods",
    "TreeMethods",
    "class_numbers",
    "evaluation_of",
    "formats_of",
    "keep_formats",
    "picture_file",
    "reasons",
    "root_gain_table",
    "target_of",
]
