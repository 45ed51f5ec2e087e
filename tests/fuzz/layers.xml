<!-- A seed, with every element that the reader knows. -->
<CustomLayer name="Shift" type="SimpleGPU" version="1">
  <Kernel entry="shift">
    <Source filename="shift.cl"/>
    <Define name="STEPS" type="int[]" param="steps" default="1,2"/>
  </Kernel>
  <Buffers>
    <Tensor arg-index="0" type="input" port-index="0" format="BYXF"/>
    <Tensor arg-index="1" type="output" port-index="0"/>
    <Tensor arg-index="2" type="internal" port-index="0" size="2*INPUT0_DIMS[1]"/>
    <Data name="weights" arg-index="3"/>
  </Buffers>
  <CompilerOptions options="-cl-mad-enable"/>
  <WorkSizes global="B*F,(Y+1)/2,X" local="1,1,X%7" dim="input,0"/>
</CustomLayer>
