# The image's defaults. The daemon starts once two choices are made, here or in variables:
#
#   who may connect       PICKETD_USERS, or PICKETD_ALLOW_ANONYMOUS=true
#   where the locks live  PICKETD_REDIS_URL, PICKETD_REDIS_SENTINELS, or PICKETD_REDIS_PRIVATE=true
listen: 0.0.0.0:7440
http: 0.0.0.0:7441
