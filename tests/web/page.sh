#!/bin/sh
# The page in Chromium. SCREENSHOTS=DIRECTORY also saves pictures of every view.
exec node --test-reporter=spec "$@" tests/web/page.mjs
