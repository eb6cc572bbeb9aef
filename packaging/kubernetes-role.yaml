# All that hutch needs in a namespace. It cannot read a Secret, but whoever may create a pod can
# mount any, so give sandboxes a namespace of their own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hutch
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create] # WebSockets, and the older SPDY
  - apiGroups: [""]
    resources: [pods/log] # for why a main process ended
    verbs: [get]
  - apiGroups: [""]
    resources: [events] # for why a pod does not start
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, list, delete] # the last two for `hutch prune`
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, delete]
