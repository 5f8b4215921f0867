# Anyone may call the API, and only nodes the port between nodes, which mutual TLS guards as well.
# It takes a network plugin that enforces policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hutch
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: hutch
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8443
    - ports:
        - port: 8444
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: hutch
