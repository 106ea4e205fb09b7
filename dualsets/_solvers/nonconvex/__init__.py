"""Local methods: the robust and the extended ν-SVM."""
