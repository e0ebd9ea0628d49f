"""The earlier name of `ClassifierMethods`."""

from cid3.methods.classifier import ClassifierMethods

FittedTreeMethods = ClassifierMethods
