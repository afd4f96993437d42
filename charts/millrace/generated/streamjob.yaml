apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: streamjobs.millrace.dev
spec:
  group: millrace.dev
  names:
    kind: StreamJob
    plural: streamjobs
    shortNames:
    - sj
    singular: streamjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.width
      name: Width
      type: integer
    - jsonPath: .status.deadLetters
      name: Dead letters
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A stream-processing job: a graph of steps from sources to sinks.'
        properties:
          spec:
            description: What the job does, and how it is to be run.
            properties:
              checkpoint:
                description: How often state is saved, and where. Checkpoints are always on.
                nullable: true
                properties:
                  interval:
                    description: The time between checkpoints, and so the longest that output waits. The default is `1s`.
                    nullable: true
                    type: string
                  reset:
                    additionalProperties:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: Steps whose state is to be discarded, each with a label such as today's date. A step is reset once, when its label changes.
                    type: object
                  restoreFrom:
                    description: 'A savepoint to go back to: `NAME`, or `JOB/NAME` for another job''s. It is applied once, when the value changes.'
                    nullable: true
                    type: string
                  secretRef:
                    description: A Secret with the settings for `url`, such as `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_ENDPOINT_URL`.
                    nullable: true
                    properties:
                      name:
                        description: The Secret's name.
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: An S3 bucket to use instead of a volume, as `s3://BUCKET/PREFIX`. The job keeps to the folder `NAMESPACE/JOB` under it.
                    nullable: true
                    type: string
                  volume:
                    description: The volume that holds checkpoints, the journal and dead letters.
                    nullable: true
                    properties:
                      accessMode:
                        description: The claim's access mode. The default, `ReadWriteOnce`, is enough at any width. With `ReadWriteMany`, workers mount it too and a second coordinator stands by.
                        enum:
                        - ReadWriteOnce
                        - ReadWriteOncePod
                        - ReadWriteMany
                        - null
                        nullable: true
                        type: string
                      claimName:
                        description: An existing claim to use instead of making one. It is never deleted.
                        nullable: true
                        type: string
                      onDelete:
                        description: What becomes of the claim when the job is deleted. With `Retain`, applying the job again resumes it. That is the default, unless the job has completed and has neither dead letters nor savepoints.
                        enum:
                        - Retain
                        - Delete
                        - null
                        nullable: true
                        type: string
                      size:
                        description: The size to claim. The default is `1Gi`.
                        nullable: true
                        x-kubernetes-int-or-string: true
                      storageClassName:
                        description: The storage class. The default is the cluster's.
                        nullable: true
                        type: string
                    type: object
                type: object
              composites:
                additionalProperties:
                  description: 'Steps that `use` puts into a job: either written here, or under `configMapKeyRef`.'
                  properties:
                    configMapKeyRef:
                      description: A key of a ConfigMap that holds the other fields, as YAML. An edit of it reaches the job like an edit of the spec.
                      nullable: true
                      properties:
                        key:
                          description: The key.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    inputs:
                      description: What the steps call the inputs of a use, in the order of its `from`. The default is `[input]`, or none if the first step is a source.
                      items:
                        type: string
                      nullable: true
                      type: array
                    outputs:
                      description: Steps that can be read from outside as `USE.STEP`. The last step is read as `USE`.
                      items:
                        type: string
                      type: array
                    parameters:
                      additionalProperties:
                        description: A value that each use of a composite gives.
                        properties:
                          default:
                            description: Stands in when a use gives no value.
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          type:
                            description: A SQL type. The default is the type of `default`, or else of the value that is given.
                            nullable: true
                            type: string
                        type: object
                      description: The values that each use gives under `with`. They hide the job's parameters of those names.
                      type: object
                    steps:
                      description: Steps as under `spec.steps`. The first reads the inputs, unless it has `from`.
                      items:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  type: object
                description: Lists of steps that the operation `use` stands for, by name.
                type: object
              delivery:
                description: With `exactlyOnce`, the default, output waits for a checkpoint. With `atLeastOnce`, messages go out at once, and may be repeated after a crash.
                enum:
                - exactlyOnce
                - atLeastOnce
                - null
                nullable: true
                type: string
              files:
                description: ConfigMaps, Secrets and claims, as folders that relative paths find. `millrace run` finds them beside the job file.
                items:
                  description: A folder of the job, filled from exactly one of `configMap`, `secret` and `claim`.
                  properties:
                    claim:
                      description: The name of a PersistentVolumeClaim, which every worker mounts.
                      nullable: true
                      type: string
                    configMap:
                      description: The name of a ConfigMap, each key of which becomes a file.
                      nullable: true
                      type: string
                    path:
                      description: 'Where relative paths find it: `etc`, `opt` or a path below them, such as `etc/stations`.'
                      type: string
                    secret:
                      description: The name of a Secret, each key of which becomes a file.
                      nullable: true
                      type: string
                    writable:
                      description: Lets the job write to the claim.
                      nullable: true
                      type: boolean
                  required:
                  - path
                  type: object
                type: array
              image:
                description: The image of the job's pods. The default is the controller's own.
                nullable: true
                type: string
              onError:
                description: What becomes of a row that cannot be processed, in steps that do not say.
                enum:
                - reject
                - fail
                - null
                nullable: true
                type: string
              parameters:
                additionalProperties:
                  description: A named value. One without `value`, `valueFrom` or `default` refuses the job.
                  properties:
                    default:
                      description: Stands in when there is neither `value` nor `valueFrom`.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      description: A SQL type, such as `string`, `bigint`, `double` or `timestamp`. The default is the type of the value as it is written.
                      nullable: true
                      type: string
                    value:
                      description: The value. `millrace run --set NAME=VALUE` sets it.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: Takes the value from a ConfigMap or a Secret.
                      nullable: true
                      properties:
                        configMapKeyRef:
                          description: In a ConfigMap. An edit of it reaches the job like an edit of the spec.
                          nullable: true
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        secretKeyRef:
                          description: In a Secret, which only the job's pods read. Such a parameter may stand in SQL, and in a connector's `url`, `brokers`, `properties` and `headers`.
                          nullable: true
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  type: object
                description: 'Named values: `$NAME` in SQL, and `$(NAME)` in connector settings, widths and spans.'
                type: object
              placement:
                description: Where the job's pods may run.
                nullable: true
                properties:
                  tags:
                    description: Tags that a node must all carry. The tag `ssd` is the node label `tag.millrace.dev/ssd=true`; a tag `key=value` is that node label.
                    items:
                      type: string
                    type: array
                  tolerations:
                    description: The node taints that the pods put up with.
                    items:
                      description: The pod this Toleration is attached to tolerates any taint that matches the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: Effect indicates the taint effect to match. Empty means match all taint effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Key is the taint key that the toleration applies to. Empty means match all taint keys. If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: Operator represents a key's relationship to the value. Valid operators are Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so that a pod can tolerate all taints of a particular category.
                          type: string
                        tolerationSeconds:
                          description: TolerationSeconds represents the period of time the toleration (which must be of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default, it is not set, which means tolerate the taint forever (do not evict). Zero and negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: Value is the taint value the toleration matches to. If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                type: object
              podTemplate:
                description: A partial pod template, merged over that of every pod of the job. Millrace's own container is called `millrace`.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              regions:
                additionalProperties:
                  description: Steps that share pods.
                  properties:
                    lowLatency:
                      description: Passes each row from step to step on one thread, and commits output at once instead of at the next checkpoint interval. A shuffle inside the region is refused.
                      nullable: true
                      type: boolean
                    placement:
                      description: Where the region's pods may run.
                      nullable: true
                      properties:
                        tags:
                          description: Tags that a node must all carry. The tag `ssd` is the node label `tag.millrace.dev/ssd=true`; a tag `key=value` is that node label.
                          items:
                            type: string
                          type: array
                        tolerations:
                          description: The node taints that the pods put up with.
                          items:
                            description: The pod this Toleration is attached to tolerates any taint that matches the triple <key,value,effect> using the matching operator <operator>.
                            properties:
                              effect:
                                description: Effect indicates the taint effect to match. Empty means match all taint effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: Key is the taint key that the toleration applies to. Empty means match all taint keys. If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                                type: string
                              operator:
                                description: Operator represents a key's relationship to the value. Valid operators are Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so that a pod can tolerate all taints of a particular category.
                                type: string
                              tolerationSeconds:
                                description: TolerationSeconds represents the period of time the toleration (which must be of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default, it is not set, which means tolerate the taint forever (do not evict). Zero and negative values will be treated as 0 (evict immediately) by the system.
                                format: int64
                                type: integer
                              value:
                                description: Value is the taint value the toleration matches to. If the operator is Exists, the value should be empty, otherwise just a regular string.
                                type: string
                            type: object
                          type: array
                      type: object
                    resources:
                      description: The requests and limits of each of the region's workers.
                      nullable: true
                      properties:
                        claims:
                          description: |-
                            Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                            This is an alpha field and requires enabling the DynamicResourceAllocation feature gate.

                            This field is immutable. It can only be set for containers.
                          items:
                            description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                            properties:
                              name:
                                description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                                type: string
                              request:
                                description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        limits:
                          additionalProperties:
                            description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                            x-kubernetes-int-or-string: true
                          description: 'Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/'
                          type: object
                        requests:
                          additionalProperties:
                            description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                            x-kubernetes-int-or-string: true
                          description: 'Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/'
                          type: object
                      type: object
                    width:
                      description: 'The number of channels, and so pods: a number, or `$(NAME)`.'
                      nullable: true
                      x-kubernetes-int-or-string: true
                  type: object
                description: Groups of steps that share pods, by name. What a region leaves unset follows the job.
                type: object
              resources:
                description: The requests and limits of each worker.
                nullable: true
                properties:
                  claims:
                    description: |-
                      Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                      This is an alpha field and requires enabling the DynamicResourceAllocation feature gate.

                      This field is immutable. It can only be set for containers.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                          type: string
                        request:
                          description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  limits:
                    additionalProperties:
                      description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                      x-kubernetes-int-or-string: true
                    description: 'Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/'
                    type: object
                  requests:
                    additionalProperties:
                      description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                      x-kubernetes-int-or-string: true
                    description: 'Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/'
                    type: object
                type: object
              steps:
                description: The graph. Each step reads the one above it, unless it has `from`.
                items:
                  description: One node of the graph, with exactly one operation.
                  properties:
                    aggregate:
                      description: Sums up the rows of each key and window.
                      nullable: true
                      properties:
                        by:
                          description: The key, as a SQL list. Without it, all rows have one key.
                          nullable: true
                          type: string
                        compute:
                          description: A SQL list of aggregates, such as `avg(celsius) as mean, count(*) as readings`.
                          type: string
                        window:
                          description: Which rows are summed up together. Without it, each row gives the result so far.
                          nullable: true
                          properties:
                            emitEvery:
                              description: Also gives early results this often, for the keys that have changed. The column `final` is true on the last.
                              nullable: true
                              type: string
                            every:
                              description: 'How often a sliding window gives a result: a span, or a number of rows. The default is `1 row`.'
                              nullable: true
                              type: string
                            keyTimeout:
                              description: Forgets a key that has had no row for so long.
                              nullable: true
                              type: string
                            session:
                              description: The silence that ends a key's session, such as `30s`.
                              nullable: true
                              type: string
                            sliding:
                              description: 'Windows that overlap: a span such as `1m`, `5 rows` or `delta(km, 100)`.'
                              nullable: true
                              type: string
                            timeZone:
                              description: Aligns windows of time to a zone, such as `Europe/Oslo`, instead of UTC.
                              nullable: true
                              type: string
                            tumbling:
                              description: 'Back-to-back windows: a span such as `10s`, `200 rows`, `delta(km, 100)` or `punctuation`.'
                              nullable: true
                              type: string
                            waitUntilFull:
                              description: Whether a sliding window gives no result until it has been full.
                              nullable: true
                              type: boolean
                          type: object
                      required:
                      - compute
                      type: object
                    dedupe:
                      description: Keeps the first row of each key, and drops its repeats.
                      nullable: true
                      properties:
                        by:
                          description: The key, as a SQL list. The default is the whole row.
                          nullable: true
                          type: string
                        within:
                          description: 'For how long after a kept row its repeats are dropped: a span, or `forever`.'
                          type: string
                      required:
                      - within
                      type: object
                    delay:
                      description: Holds each row back for a span on the wall clock, such as `5s`.
                      nullable: true
                      type: string
                    filter:
                      description: Keeps the rows for which this SQL condition is true.
                      nullable: true
                      type: string
                    from:
                      description: 'The inputs: step names, `STEP.CASE` of a split, or `STEP.rejected`. Several are a union. The default is the step above.'
                      items:
                        type: string
                      nullable: true
                      type: array
                    join:
                      description: Combines the rows of two inputs.
                      nullable: true
                      properties:
                        kind:
                          description: Which rows are given even if they match nothing.
                          enum:
                          - inner
                          - left
                          - right
                          - full
                          - null
                          nullable: true
                          type: string
                        last:
                          description: 'Joins each left row with the right side''s last rows for its key: `3 rows`, or a span.'
                          nullable: true
                          type: string
                        match:
                          description: A SQL condition such as `orders.customer = customers.id`. Its equalities between the sides are the key. Without it, all rows match.
                          nullable: true
                          type: string
                        select:
                          description: The columns to give, as a SQL list such as `orders.*, customers.name`. The default is all columns of both sides.
                          nullable: true
                          type: string
                        table:
                          description: Joins each left row with the right side's current row for its key.
                          nullable: true
                          properties:
                            deleteWhen:
                              description: A SQL condition on a right row that makes it delete its key, as a tombstone does.
                              nullable: true
                              type: string
                          type: object
                        window:
                          description: Joins the rows of the same window, which tumbles or slides by a span.
                          nullable: true
                          properties:
                            emitEvery:
                              description: Also gives early results this often, for the keys that have changed. The column `final` is true on the last.
                              nullable: true
                              type: string
                            every:
                              description: 'How often a sliding window gives a result: a span, or a number of rows. The default is `1 row`.'
                              nullable: true
                              type: string
                            keyTimeout:
                              description: Forgets a key that has had no row for so long.
                              nullable: true
                              type: string
                            session:
                              description: The silence that ends a key's session, such as `30s`.
                              nullable: true
                              type: string
                            sliding:
                              description: 'Windows that overlap: a span such as `1m`, `5 rows` or `delta(km, 100)`.'
                              nullable: true
                              type: string
                            timeZone:
                              description: Aligns windows of time to a zone, such as `Europe/Oslo`, instead of UTC.
                              nullable: true
                              type: string
                            tumbling:
                              description: 'Back-to-back windows: a span such as `10s`, `200 rows`, `delta(km, 100)` or `punctuation`.'
                              nullable: true
                              type: string
                            waitUntilFull:
                              description: Whether a sliding window gives no result until it has been full.
                              nullable: true
                              type: boolean
                          type: object
                        within:
                          description: Joins rows whose times are at most this span apart, or any two with `forever`.
                          nullable: true
                          type: string
                      type: object
                    name:
                      description: Names the step. Its state is filed under this name.
                      type: string
                    onError:
                      description: What becomes of a row that this step cannot process.
                      enum:
                      - reject
                      - fail
                      - null
                      nullable: true
                      type: string
                    operator:
                      description: Runs an operator that is registered by name.
                      nullable: true
                      properties:
                        name:
                          description: '`barrier`, `pair`, `gate`, `switch` or `dynamicFilter`.'
                          type: string
                        with:
                          additionalProperties:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          description: The operator's own settings.
                          type: object
                      required:
                      - name
                      type: object
                    punctuate:
                      description: 'Inserts window markers, which end the windows of `tumbling: punctuation`.'
                      nullable: true
                      properties:
                        position:
                          description: Where the marker goes.
                          enum:
                          - before
                          - after
                          - replace
                          - null
                          nullable: true
                          type: string
                        when:
                          description: A SQL condition.
                          type: string
                      required:
                      - when
                      type: object
                    queue:
                      description: Puts a queue before the step.
                      nullable: true
                      properties:
                        size:
                          description: How many rows it holds. The default is 1000.
                          nullable: true
                          x-kubernetes-int-or-string: true
                        whenFull:
                          description: What happens when it is full.
                          enum:
                          - wait
                          - dropFirst
                          - dropLast
                          - null
                          nullable: true
                          type: string
                      type: object
                    region:
                      description: The region that runs the step. The default is that of its first input, or `main`.
                      nullable: true
                      type: string
                    routing:
                      description: How rows enter the step's channels. By default the rows of one partition, file or MQTT topic stay together and in order.
                      enum:
                      - roundRobin
                      - hash
                      - key
                      - broadcast
                      - null
                      nullable: true
                      type: string
                    routingKey:
                      description: 'The SQL expressions that `routing: key` partitions by.'
                      nullable: true
                      type: string
                    sample:
                      description: Keeps this share of the rows, from 0 to 1.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    select:
                      description: Computes each row's columns from a SQL list, such as `*, price * 0.908 as euros`. A call with `over (partition by ...)` sees the earlier rows of its key.
                      nullable: true
                      type: string
                    sink:
                      description: Writes rows to outside.
                      nullable: true
                      properties:
                        avro:
                          description: The settings of the format `avro`.
                          nullable: true
                          properties:
                            registry:
                              description: Where the schemas of messages are kept.
                              nullable: true
                              properties:
                                secretRef:
                                  description: A Secret with `username` and `password` or `token`, and with `ca.crt`, `tls.crt` and `tls.key` as needed.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                subject:
                                  description: The subject under which a sink registers its schema. By default it is `TOPIC-value`.
                                  nullable: true
                                  type: string
                                url:
                                  description: Its address, such as `http://registry:8081`.
                                  type: string
                              required:
                              - url
                              type: object
                            schema:
                              description: An Avro schema, as JSON text or as YAML. A source's columns follow from it, and a sink without one derives it from its columns.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        csv:
                          description: The settings of the format `csv`.
                          nullable: true
                          properties:
                            delimiter:
                              description: The character between cells. By default a file's header settles it, or it is a comma.
                              nullable: true
                              type: string
                            header:
                              description: Whether files have a header, as they do by default. Without one, cells go by position.
                              nullable: true
                              type: boolean
                            nulls:
                              description: Spellings of null besides the empty cell, such as `NA`.
                              items:
                                type: string
                              type: array
                          type: object
                        discard:
                          additionalProperties: false
                          description: Counts rows and drops them.
                          nullable: true
                          type: object
                        file:
                          description: Writes part files.
                          nullable: true
                          properties:
                            compression:
                              description: How files are compressed, or in Avro and Parquet their blocks.
                              enum:
                              - gzip
                              - zstd
                              - null
                              nullable: true
                              type: string
                            path:
                              description: The directory. The names of unfinished files start with a dot.
                              type: string
                          required:
                          - path
                          type: object
                        format:
                          description: How records are written. The default is `json`.
                          enum:
                          - json
                          - csv
                          - text
                          - raw
                          - avro
                          - protobuf
                          - parquet
                          - null
                          nullable: true
                          type: string
                        http:
                          description: Posts to a URL.
                          nullable: true
                          properties:
                            batchSize:
                              description: The most rows in one request, in which JSON is then an array. By default each goes alone.
                              nullable: true
                              x-kubernetes-int-or-string: true
                            headers:
                              additionalProperties:
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              description: Headers for every request, by name.
                              type: object
                            jsonLines:
                              description: Whether JSON goes as one line for each row, instead of an array.
                              nullable: true
                              type: boolean
                            secretRef:
                              description: Its keys are `token` or `username` with `password`, `ca.crt`, and `tls.crt` with `tls.key`.
                              nullable: true
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                              required:
                              - name
                              type: object
                            url:
                              description: Where to post, with `http` or `https`.
                              type: string
                          required:
                          - url
                          type: object
                        kafka:
                          description: Writes to Kafka, in transactions.
                          nullable: true
                          properties:
                            brokers:
                              description: Brokers to start from, each as `host:port`.
                              items:
                                type: string
                              type: array
                            deleteWhen:
                              description: A SQL condition. A row that meets it is written as a tombstone for its `key`.
                              nullable: true
                              type: string
                            headers:
                              description: Names with the SQL that gives each one's value, or SQL that gives a map of all.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            key:
                              description: SQL that gives each message's key. Bytes go as they are, a struct as JSON, the rest as text.
                              nullable: true
                              type: string
                            properties:
                              additionalProperties:
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              description: Further librdkafka properties, such as `compression.type`.
                              type: object
                            secretRef:
                              description: Turns TLS on, and holds the same keys as for the source.
                              nullable: true
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                              required:
                              - name
                              type: object
                            timestamp:
                              description: SQL that gives each message's timestamp. The default is the moment of sending.
                              nullable: true
                              type: string
                            topic:
                              description: The topic.
                              nullable: true
                              type: string
                            topicFrom:
                              description: SQL that gives each row's topic, instead of `topic`.
                              nullable: true
                              type: string
                          required:
                          - brokers
                          type: object
                        mqtt:
                          description: Publishes to MQTT.
                          nullable: true
                          properties:
                            qos:
                              description: 'The quality of service: 0, 1 (the default) or 2.'
                              nullable: true
                              x-kubernetes-int-or-string: true
                            retain:
                              description: Whether the broker keeps each topic's last message for later subscribers.
                              nullable: true
                              type: boolean
                            secretRef:
                              description: Holds the same keys as for the source.
                              nullable: true
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                              required:
                              - name
                              type: object
                            topic:
                              description: The topic.
                              nullable: true
                              type: string
                            topicFrom:
                              description: SQL that gives each row's topic, instead of `topic`.
                              nullable: true
                              type: string
                            url:
                              description: The broker, as `mqtt://host:port`, or `mqtts://host:port` for TLS.
                              type: string
                            version:
                              description: 'The protocol: `5` (the default) or `3.1.1`.'
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - url
                          type: object
                        print:
                          additionalProperties: false
                          description: Writes to standard output.
                          nullable: true
                          type: object
                        protobuf:
                          description: The settings of the format `protobuf`.
                          nullable: true
                          properties:
                            imports:
                              additionalProperties:
                                type: string
                              description: The text of each file that `schema` imports, by its name. `google/protobuf` is built in.
                              type: object
                            message:
                              description: The message in `schema` that rows stand for. By default it is the first.
                              nullable: true
                              type: string
                            registry:
                              description: Where the schemas of messages are kept.
                              nullable: true
                              properties:
                                secretRef:
                                  description: A Secret with `username` and `password` or `token`, and with `ca.crt`, `tls.crt` and `tls.key` as needed.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                subject:
                                  description: The subject under which a sink registers its schema. By default it is `TOPIC-value`.
                                  nullable: true
                                  type: string
                                url:
                                  description: Its address, such as `http://registry:8081`.
                                  type: string
                              required:
                              - url
                              type: object
                            schema:
                              description: The text of a `.proto` file. A source's columns follow from it.
                              nullable: true
                              type: string
                          type: object
                        value:
                          description: A SQL expression that is written instead of the whole row.
                          nullable: true
                          type: string
                      type: object
                    sort:
                      description: Gives the rows of each key and window in order, or only the first of them.
                      nullable: true
                      properties:
                        by:
                          description: The key, as a SQL list. Without it, all rows have one key.
                          nullable: true
                          type: string
                        limit:
                          description: Gives only so many first rows of each key and window.
                          nullable: true
                          x-kubernetes-int-or-string: true
                        order:
                          description: 'What to sort by, as after `order by` in SQL: `price desc, name`.'
                          type: string
                        rank:
                          description: Names a column to add, with each row's place from 1.
                          nullable: true
                          type: string
                        ties:
                          description: Whether rows that equal the last within `limit` are given too. Equal rows then share a rank.
                          nullable: true
                          type: boolean
                        window:
                          description: Which rows are sorted together.
                          properties:
                            emitEvery:
                              description: Also gives early results this often, for the keys that have changed. The column `final` is true on the last.
                              nullable: true
                              type: string
                            every:
                              description: 'How often a sliding window gives a result: a span, or a number of rows. The default is `1 row`.'
                              nullable: true
                              type: string
                            keyTimeout:
                              description: Forgets a key that has had no row for so long.
                              nullable: true
                              type: string
                            session:
                              description: The silence that ends a key's session, such as `30s`.
                              nullable: true
                              type: string
                            sliding:
                              description: 'Windows that overlap: a span such as `1m`, `5 rows` or `delta(km, 100)`.'
                              nullable: true
                              type: string
                            timeZone:
                              description: Aligns windows of time to a zone, such as `Europe/Oslo`, instead of UTC.
                              nullable: true
                              type: string
                            tumbling:
                              description: 'Back-to-back windows: a span such as `10s`, `200 rows`, `delta(km, 100)` or `punctuation`.'
                              nullable: true
                              type: string
                            waitUntilFull:
                              description: Whether a sliding window gives no result until it has been full.
                              nullable: true
                              type: boolean
                          type: object
                      required:
                      - order
                      - window
                      type: object
                    source:
                      description: Reads rows from outside.
                      nullable: true
                      properties:
                        avro:
                          description: The settings of the format `avro`.
                          nullable: true
                          properties:
                            registry:
                              description: Where the schemas of messages are kept.
                              nullable: true
                              properties:
                                secretRef:
                                  description: A Secret with `username` and `password` or `token`, and with `ca.crt`, `tls.crt` and `tls.key` as needed.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                subject:
                                  description: The subject under which a sink registers its schema. By default it is `TOPIC-value`.
                                  nullable: true
                                  type: string
                                url:
                                  description: Its address, such as `http://registry:8081`.
                                  type: string
                              required:
                              - url
                              type: object
                            schema:
                              description: An Avro schema, as JSON text or as YAML. A source's columns follow from it, and a sink without one derives it from its columns.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        csv:
                          description: The settings of the format `csv`.
                          nullable: true
                          properties:
                            delimiter:
                              description: The character between cells. By default a file's header settles it, or it is a comma.
                              nullable: true
                              type: string
                            header:
                              description: Whether files have a header, as they do by default. Without one, cells go by position.
                              nullable: true
                              type: boolean
                            nulls:
                              description: Spellings of null besides the empty cell, such as `NA`.
                              items:
                                type: string
                              type: array
                          type: object
                        eventTime:
                          description: Takes each row's time from its content instead of its arrival.
                          nullable: true
                          properties:
                            column:
                              description: A timestamp column, or SQL that gives a timestamp. A row without one is rejected.
                              type: string
                            idleAfter:
                              description: How long a partition may be silent before it stops holding windows open, or `never`. The default is `30s`.
                              nullable: true
                              type: string
                            lag:
                              description: How far out of order the rows of one partition may be. The default is `5s`.
                              nullable: true
                              type: string
                            maxAhead:
                              description: How far past the clock a row may be before it is rejected. The default is `1h`.
                              nullable: true
                              type: string
                            whenIdle:
                              description: What time does while all partitions are idle.
                              enum:
                              - hold
                              - advance
                              - null
                              nullable: true
                              type: string
                          required:
                          - column
                          type: object
                        file:
                          description: Reads files.
                          nullable: true
                          properties:
                            path:
                              description: A file, a directory or a glob. Files that end in `.gz` or `.zst` are decompressed.
                              type: string
                            settle:
                              description: With `watch`, how long a file must stay unchanged before it is read. By default `1s`.
                              nullable: true
                              type: string
                            watch:
                              description: Whether to go on reading files as they arrive, and not to end with those that are there.
                              nullable: true
                              type: boolean
                          required:
                          - path
                          type: object
                        format:
                          description: How records are written. The default is `json`; files go by their extension.
                          enum:
                          - json
                          - csv
                          - text
                          - raw
                          - avro
                          - protobuf
                          - parquet
                          - null
                          nullable: true
                          type: string
                        generate:
                          description: Makes rows from a counter.
                          nullable: true
                          properties:
                            count:
                              description: The number of rows. Without it there is no end.
                              nullable: true
                              x-kubernetes-int-or-string: true
                            every:
                              description: The time between rows. Without it they come as fast as they are taken.
                              nullable: true
                              type: string
                            select:
                              description: The columns, as a SQL list over `seq`. The default is `seq` alone.
                              nullable: true
                              type: string
                          type: object
                        kafka:
                          description: Reads Kafka topics.
                          nullable: true
                          properties:
                            brokers:
                              description: Brokers to start from, each as `host:port`.
                              items:
                                type: string
                              type: array
                            consumerGroup:
                              description: The consumer group to which progress is committed, for lag monitors. It is never read back. The default is `millrace-JOB-STEP`.
                              nullable: true
                              type: string
                            onDataLoss:
                              description: 'What happens if the messages to be read next have expired, or their topic was created anew: `fail` (the default) stops the job, and `skip` reports the loss and reads on.'
                              nullable: true
                              type: string
                            properties:
                              additionalProperties:
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              description: Further librdkafka properties, such as `sasl.mechanism`.
                              type: object
                            secretRef:
                              description: Turns TLS on. Its keys are `ca.crt`, `tls.crt` with `tls.key`, and `username` with `password`.
                              nullable: true
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                              required:
                              - name
                              type: object
                            start:
                              description: 'Where a job without a checkpoint starts: `earliest` (the default), `latest` or a time.'
                              nullable: true
                              type: string
                            topics:
                              description: The topics. An entry that starts with `^` is a regular expression, which finds new ones too.
                              items:
                                type: string
                              type: array
                            until:
                              description: '`latest` ends the source at the end that the topics had when the job first started.'
                              nullable: true
                              type: string
                          required:
                          - brokers
                          - topics
                          type: object
                        keyFormat:
                          description: How Kafka's keys are written. The default is `json` with `keySchema`, and else `text`.
                          enum:
                          - json
                          - csv
                          - text
                          - raw
                          - avro
                          - protobuf
                          - parquet
                          - null
                          nullable: true
                          type: string
                        keySchema:
                          description: The fields of Kafka's keys, as a SQL list. `metadata` takes them as `key.FIELD`.
                          nullable: true
                          type: string
                        metadata:
                          additionalProperties:
                            type: string
                          description: Further columns, by name, and what fills each. Kafka offers `topic`, `key`, `key.FIELD`, `headers`, `partition`, `offset`, `timestamp` and `tombstone`; MQTT `topic` and `timestamp`; files `file`; and all three `payload`.
                          type: object
                        mqtt:
                          description: Subscribes to MQTT topics.
                          nullable: true
                          properties:
                            qos:
                              description: 'The quality of service: 0, 1 (the default) or 2.'
                              nullable: true
                              x-kubernetes-int-or-string: true
                            secretRef:
                              description: Its keys are `username` with `password`, `ca.crt`, and `tls.crt` with `tls.key`.
                              nullable: true
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                              required:
                              - name
                              type: object
                            topics:
                              description: Topic filters, which may hold `+` and `#`.
                              items:
                                type: string
                              type: array
                            url:
                              description: The broker, as `mqtt://host:port`, or `mqtts://host:port` for TLS.
                              type: string
                            version:
                              description: 'The protocol: `5` (the default) or `3.1.1`.'
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - topics
                          - url
                          type: object
                        protobuf:
                          description: The settings of the format `protobuf`.
                          nullable: true
                          properties:
                            imports:
                              additionalProperties:
                                type: string
                              description: The text of each file that `schema` imports, by its name. `google/protobuf` is built in.
                              type: object
                            message:
                              description: The message in `schema` that rows stand for. By default it is the first.
                              nullable: true
                              type: string
                            registry:
                              description: Where the schemas of messages are kept.
                              nullable: true
                              properties:
                                secretRef:
                                  description: A Secret with `username` and `password` or `token`, and with `ca.crt`, `tls.crt` and `tls.key` as needed.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                subject:
                                  description: The subject under which a sink registers its schema. By default it is `TOPIC-value`.
                                  nullable: true
                                  type: string
                                url:
                                  description: Its address, such as `http://registry:8081`.
                                  type: string
                              required:
                              - url
                              type: object
                            schema:
                              description: The text of a `.proto` file. A source's columns follow from it.
                              nullable: true
                              type: string
                          type: object
                        schema:
                          description: The columns, as a SQL list such as `id string, tags array<string>`.
                          nullable: true
                          type: string
                        values:
                          description: 'The rows themselves: objects, or scalars as the column `value`.'
                          items:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                      type: object
                    split:
                      description: Sends each row to one of several outputs, which other steps read as `STEP.CASE`.
                      nullable: true
                      properties:
                        cases:
                          description: The cases, in the order in which they are tried.
                          items:
                            description: One output of a split.
                            properties:
                              name:
                                description: Names the output.
                                type: string
                              when:
                                description: A SQL condition.
                                type: string
                            required:
                            - name
                            - when
                            type: object
                          type: array
                        otherwise:
                          description: Names the output of the rows that match no case. Without it they are dropped.
                          nullable: true
                          type: string
                      required:
                      - cases
                      type: object
                    throttle:
                      description: Lets at most so many rows pass, such as `100/s`, and slows the sources to match.
                      nullable: true
                      type: string
                    unnest:
                      description: Gives one row for each element of a SQL array, such as `string_to_array(line, ' ') as word`. The other columns are kept.
                      nullable: true
                      type: string
                    use:
                      description: Stands for the steps of a composite.
                      nullable: true
                      properties:
                        composite:
                          description: One of the job's `composites`.
                          type: string
                        with:
                          additionalProperties:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          description: The values of its parameters. `$(NAME)` passes one of the user's own on.
                          type: object
                      required:
                      - composite
                      type: object
                  required:
                  - name
                  type: object
                type: array
              suspend:
                description: Takes a last checkpoint and stops all pods. Open windows stay open.
                nullable: true
                type: boolean
              width:
                default: 1
                description: The number of channels, and so pods, of the region `main` and of each region that names no width. `kubectl scale` edits it.
                format: int32
                maximum: 1024.0
                minimum: 1.0
                type: integer
            required:
            - steps
            type: object
          status:
            description: How the job is doing. A job resumes from its store, never from here.
            nullable: true
            properties:
              conditions:
                default: []
                description: '`Ready` is true once the current generation runs at its full width.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              connectors:
                default: []
                description: The sources and sinks.
                items:
                  description: What a source or sink promises.
                  properties:
                    guarantee:
                      description: How often a row takes effect through a crash, such as `exactly once`.
                      type: string
                    step:
                      description: The step's name.
                      type: string
                  required:
                  - guarantee
                  - step
                  type: object
                type: array
              deadLetters:
                default: 0
                description: The number of rejected rows that are kept in the store.
                format: int64
                type: integer
              lastGood:
                description: The controller's own record of the last pods that worked, which it keeps up after a bad edit.
                nullable: true
                type: string
              lastSavepoint:
                description: What has come of the annotation `millrace.dev/savepoint`.
                nullable: true
                properties:
                  failure:
                    description: Why it was not taken, if it was not.
                    nullable: true
                    type: string
                  name:
                    description: Its name.
                    type: string
                required:
                - name
                type: object
              notices:
                default: []
                description: Things worth knowing that do not stop the job, such as channels without work.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                nullable: true
                type: integer
              phase:
                default: Pending
                description: Where the job is in its life.
                enum:
                - Pending
                - Running
                - Suspended
                - Completed
                - Failed
                type: string
              regions:
                default: []
                description: The regions that hold a step.
                items:
                  description: The size of one region.
                  properties:
                    name:
                      description: The region's name.
                      type: string
                    stateMebibytes:
                      description: The size of its keyed state in the last checkpoint, rounded up.
                      format: int64
                      type: integer
                    width:
                      description: The number of channels that the spec asks for.
                      format: int32
                      type: integer
                    workers:
                      description: The number of workers that have registered with the coordinator.
                      format: int32
                      type: integer
                  required:
                  - name
                  - stateMebibytes
                  - width
                  - workers
                  type: object
                type: array
              restoredFrom:
                description: The last value of `checkpoint.restoreFrom` that was applied.
                nullable: true
                type: string
              savepoints:
                default: []
                description: 'The savepoints in the store: at most the last 100.'
                items:
                  type: string
                type: array
              selector:
                description: Selects those workers, for autoscalers.
                nullable: true
                type: string
              width:
                default: 0
                description: 'The number of workers of the region that `spec.width` scales: `main`, or else the first that names no width.'
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: StreamJob
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.width
        statusReplicasPath: .status.width
      status: {}
