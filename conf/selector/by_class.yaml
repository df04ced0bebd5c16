defaults: [top_percent, _self_]

quota: by_class
