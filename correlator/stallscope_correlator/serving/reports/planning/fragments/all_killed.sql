$killed
