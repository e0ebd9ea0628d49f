"""The figures that explain and judge a tree: gains, paths, scores, intervals and Shapley values."""
