def group_values(branches, missing, min_leaf):
    raise NotImplementedError
