"""The methods of fitted estimators, and the plain functions that the command needs besides."""

from cid3.methods.classifier import ClassifierMethods, class_numbers
from cid3.methods.regressor import RegressorMethods
from cid3.methods.shared import TreeMethods, root_gain_table

__all__ = ["ClassifierMethods", "RegressorMethods", "TreeMethods", "class_numbers", "root_gain_table"]
