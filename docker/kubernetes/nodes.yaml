# A node of Hutch on each machine with the label hutch=node. It takes the machine's name, and keeps
# its sandboxes on the machine's disk, so the two stay together whatever becomes of the pod.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hutch
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hutch

  # One machine at a time, and the old pod ends first, since both would use one state folder.
  minReadySeconds: 10
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 1
      maxSurge: 0

  template:
    metadata:
      labels:
        app.kubernetes.io/name: hutch
    spec:
      nodeSelector:
        hutch: node
      # So that you may taint these machines, and keep other work off them.
      tolerations:
        - key: hutch
          operator: Exists
      automountServiceAccountToken: false
      enableServiceLinks: false
      # 5 s to leave the Service, 30 s for calls in flight, and then time for the sandboxes to stop.
      terminationGracePeriodSeconds: 95

      initContainers:
        - name: images
          image: hutch
          command: [/usr/local/libexec/hutch/container/images.sh]
          args: [/data/images, $(IMAGES_URL), $(IMAGES_SHA256)]
          envFrom:
            - configMapRef:
                name: hutch
          volumeMounts:
            - { name: data, mountPath: /data }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            seccompProfile:
              type: RuntimeDefault
            # To unpack files with any owner, mode or attribute.
            capabilities:
              drop: [ALL]
              add: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID, MKNOD, SETFCAP]

      containers:
        - name: hutch
          image: hutch
          args:
            - --config=/etc/hutch/hutch.conf
            - --cluster-secret=/etc/hutch/cluster.json
            - --node=$(NODE_NAME)
            - --node-address=$(POD_IP)
            - --node-cpus=4
            - --node-memory=15g
            - --public-url=$(PUBLIC_URL)
            - --preview-domain=$(PREVIEW_DOMAIN)
            - --drain-seconds=30
          # What placement counts above, and 1 GiB for the server. Sandboxes lie within these.
          resources:
            requests: { cpu: 4, memory: 16Gi }
            limits: { memory: 16Gi }
          envFrom:
            - configMapRef:
                name: hutch
          env:
            - name: ORCHESTRATED
              value: "1"
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
          ports:
            - { name: https, containerPort: 8443 }
            - { name: node, containerPort: 8444 }

          startupProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            periodSeconds: 2
            failureThreshold: 150
          # Not /readyz: when the database is away, a restart would only end the sandboxes.
          livenessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /readyz }
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop:
              sleep: { seconds: 5 }

          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: secrets, mountPath: /etc/hutch, readOnly: true }
            - { name: run, mountPath: /run }
            - { name: tmp, mountPath: /tmp }
            - { name: var-tmp, mountPath: /var/tmp }

          # Those of docker/compose.yaml. It is not `privileged`, which would also show it the
          # machine's devices and cgroups.
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            # The runtime's profiles forbid mounts and pivot_root. Each part and sandbox has its own
            # filter. With docker/seccomp.json on each machine, name it as a Localhost profile.
            appArmorProfile:
              type: Unconfined
            seccompProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              add:
                # To mount sandboxes' roots, confine the parts, and write to its own cgroups.
                - SYS_ADMIN
                - SYS_CHROOT
                # To run each under ids of its own, and then signal it and open its namespaces.
                - KILL
                - SETGID
                - SETPCAP
                - SETUID
                - SYS_PTRACE
                # To keep layers whose files have any owner, mode or attribute, and whiteouts.
                - CHOWN
                - DAC_OVERRIDE
                - DAC_READ_SEARCH
                - FOWNER
                - FSETID
                - MKNOD
                - SETFCAP

      volumes:
        # The state and the images. It must be on ext4, XFS or btrfs.
        - name: data
          hostPath: { path: /var/lib/hutch-node, type: DirectoryOrCreate }
        - name: secrets
          secret: { secretName: hutch, defaultMode: 0400 }
        - { name: run, emptyDir: { medium: Memory } }
        - { name: tmp, emptyDir: { medium: Memory } }
        - { name: var-tmp, emptyDir: { medium: Memory } }
