# Even the baseline level forbids SYS_ADMIN, unconfined profiles and hostPath, all of which a node
# needs. Whoever may make pods here is root on the machines, so keep that to their operators.
apiVersion: v1
kind: Namespace
metadata:
  name: hutch
  labels:
    pod-security.kubernetes.io/enforce: privileged
