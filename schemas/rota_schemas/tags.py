"""The tags and attributes that have a meaning to Rota. All others are only recorded."""

_YUNIKORN = "yunikorn.apache.org/"

NODE_PARTITION = "si/node-partition"

APPLICATION_CREATED = f"{_YUNIKORN}creationTime"
"""On an application, in Unix seconds. Its age is taken off its placeholder timeout."""

CREATED = "creationTime"
"""On an ask, in Unix seconds."""
FOREIGN = "foreign"
"""Marks another scheduler's pod; `static` or `default`."""
REQUIRED_NODE = f"{_YUNIKORN}requiredNode"
NAMESPACE = "kubernetes.io/meta/namespace"
POD_NAME = "kubernetes.io/meta/podName"
FOREIGN_POD_NAME = f"{_YUNIKORN}podName"
LABEL = "kubernetes.io/label/"
"""The prefix of each of the pod's labels."""
NAMESPACE_LABEL = "kubernetes.io/namespace-label/"
"""The prefix of each label of the pod's namespace."""
TERMINATING = "rota/terminating"
"""Its presence keeps a pod out of topology spread counts."""
