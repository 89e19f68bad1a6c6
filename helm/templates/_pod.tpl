{{/* Nothing here depends on `replicas` from three up, so scaling restarts no pod. */}}
{{- define "wimble.pod" -}}
{{- $name := include "wimble.name" . -}}
{{- $seeds := list -}}
{{- range until (min 3 .Values.replicas | int) -}}
{{- $seeds = printf "%s-%d.%s-nodes.%s.svc.%s:7447" $name . $name $.Release.Namespace $.Values.cluster.domain | append $seeds -}}
{{- end -}}
{{- $any := ternary "[::]" "0.0.0.0" .Values.cluster.ipv6 -}}
metadata:
  labels: {{- merge (include "wimble.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    checksum/config: {{ include "wimble.files" . | sha256sum | quote }}
    {{- with .Values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  serviceAccountName: {{ $name }}
  automountServiceAccountToken: false
  # A service's variables could be taken for the server's own WIMBLE_* options.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds }}
  securityContext: {{- toYaml .Values.podSecurityContext | nindent 4 }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with $value }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  topologySpreadConstraints:
    {{- with .Values.topologySpreadConstraints }}{{ toYaml . | nindent 4 }}
    {{- else }}
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "wimble.selector" $ | nindent 10 }}
    {{- end }}
    {{- end }}
  containers:
    - name: wimble
      image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [wimble, serve]
      args:
        - /data
        - --config=/etc/wimble/wimble.toml
        - --storage-file=/etc/wimble/storage.json
        - --state-dir=/var/lib/wimble/state
        - --listen={{ $any }}:5447
        - --http={{ $any }}:8047
        - {{ printf "--admin-user=%s" .Values.admin.user | quote }}
        - --admin-password-file=/etc/wimble/password
        - --tls-cert=/etc/wimble/tls.crt
        - --tls-key=/etc/wimble/tls.key
        - --cluster-secret-file=/etc/wimble/cluster-secret
        # Not the pod's name, which DNS caches would send to its last address for a while after each restart.
        - --cluster-listen={{ ternary "[$(POD_IP)]" "$(POD_IP)" .Values.cluster.ipv6 }}:7447
        - --join={{ join "," $seeds }}
        {{- if .Values.shared.enabled }}
        - --shared-dir=/shared
        {{- end }}
      env:
        - name: POD_IP
          valueFrom:
            fieldRef: {fieldPath: status.podIP}
        {{- if not .Values.config.threads }}
        - name: WIMBLE_THREADS
          valueFrom:
            resourceFieldRef: {resource: limits.cpu, divisor: "1"}
        {{- end }}
        {{- with .Values.env }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.envFrom }}
      envFrom: {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        - {name: postgres, containerPort: 5447}
        - {name: https, containerPort: 8047}
        - {name: cluster, containerPort: 7447}
      # The port answers the probes without TLS.
      startupProbe:
        httpGet: {path: /health, port: https}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 150
      readinessProbe:
        httpGet: {path: /ready, port: https}
        periodSeconds: 2
        timeoutSeconds: 5
      livenessProbe:
        httpGet: {path: /health, port: https}
        periodSeconds: 10
        timeoutSeconds: 10
        failureThreshold: 6
      lifecycle:
        preStop:
          sleep: {seconds: {{ int .Values.drain.delaySeconds }}}
      resources: {{- toYaml .Values.resources | nindent 8 }}
      securityContext: {{- toYaml .Values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: state, mountPath: /var/lib/wimble}
        - {name: config, mountPath: /etc/wimble, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        - name: data
          mountPath: /data
          readOnly: true
          {{- with .Values.data.subPath }}
          subPath: {{ quote . }}
          {{- end }}
        {{- if .Values.shared.enabled }}
        - {name: shared, mountPath: /shared}
        {{- end }}
        {{- with .Values.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - name: config
      projected:
        defaultMode: 0440
        sources:
          - secret:
              name: {{ $name }}-config
          - secret:
              name: {{ include "wimble.secretName" (list . "admin") | quote }}
              items: [{key: password, path: password}]
          - secret:
              name: {{ include "wimble.secretName" (list . "cluster") | quote }}
              items: [{key: secret, path: cluster-secret}]
          - secret:
              name: {{ include "wimble.secretName" (list . "tls") | quote }}
              items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
    - name: tmp
      emptyDir: {}
    - name: data
      {{- $data := deepCopy .Values.data.volume | default (dict "emptyDir" dict) }}
      {{- /* Otherwise Kubernetes would give every file to `fsGroup`. */}}
      {{- with $data.persistentVolumeClaim }}{{ $_ := set . "readOnly" true }}{{ end }}
      {{- toYaml $data | nindent 6 }}
    {{- if .Values.shared.enabled }}
    - name: shared
      persistentVolumeClaim:
        claimName: {{ .Values.shared.existingClaim | default (printf "%s-shared" $name) | quote }}
    {{- end }}
    {{- with .Values.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
