# Any node takes any call, so there is no affinity. Hutch ends TLS itself.
apiVersion: v1
kind: Service
metadata:
  name: hutch
spec:
  # For clients outside the cluster make it a LoadBalancer, with `externalTrafficPolicy: Local` so
  # that rate limits and the audit trail see their addresses.
  type: ClusterIP
  selector:
    app.kubernetes.io/name: hutch
  ports:
    - { name: https, port: 443, targetPort: https }
